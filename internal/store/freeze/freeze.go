// Package freeze stores the freeze that a person has set for one release. It is an empty Secret with all its details in
// its metadata, so the request that lists the release's other Secrets finds it too.
package freeze

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Owner is the value of the Secret's owner label.
const Owner = "belay-freeze"

const (
	secretType        = "belay.dev/freeze"
	byAnnotation      = "belay.dev/by"
	claimedAnnotation = "belay.dev/claimed"
	reasonAnnotation  = "belay.dev/reason"
	sinceAnnotation   = "belay.dev/since"
)

func secretName(name string) string { return "belay.freeze." + name }

// Is reports whether a Secret is a freeze.
func Is(secret meta.ObjectMeta) bool { return secret.Labels["owner"] == Owner }

// Of reads a freeze. One whose annotations are damaged is a freeze all the same.
func Of(secret meta.ObjectMeta) release.Freeze {
	since, _ := time.Parse(time.RFC3339Nano, secret.Annotations[sinceAnnotation])
	return release.Freeze{
		By:      text.Line(cmp.Or(secret.Annotations[byAnnotation], "someone"), 200),
		Claimed: secret.Annotations[claimedAnnotation] != "false",
		Reason:  text.Line(secret.Annotations[reasonAnnotation], 500),
		Since:   cmp.Or(since, secret.CreationTimestamp.UTC()),
	}
}

// Set freezes a release, in place of any freeze that it has.
func Set(ctx context.Context, cluster *kube.Cluster, namespace, name string, f release.Freeze) error {
	secret := &core.Secret{Type: secretType, ObjectMeta: meta.ObjectMeta{
		Name:   secretName(name),
		Labels: map[string]string{"owner": Owner, "name": name},
		Annotations: map[string]string{
			byAnnotation:      f.By,
			claimedAnnotation: strconv.FormatBool(f.Claimed),
			reasonAnnotation:  f.Reason,
			sinceAnnotation:   f.Since.Format(time.RFC3339Nano),
		},
	}}
	_, err := cluster.Secrets(namespace).Create(ctx, secret, meta.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		_, err = cluster.Secrets(namespace).Update(ctx, secret, meta.UpdateOptions{})
	}
	if err != nil {
		return fmt.Errorf("freezing %s: %w", name, err)
	}
	return nil
}

// Lift removes the release's freeze, if it has one.
func Lift(ctx context.Context, cluster *kube.Cluster, namespace, name string) error {
	err := cluster.Secrets(namespace).Delete(ctx, secretName(name), meta.DeleteOptions{})
	if kube.IgnoreNotFound(err) != nil {
		return fmt.Errorf("unfreezing %s: %w", name, err)
	}
	return nil
}

// AuditEntry tells of a freeze that was set.
func AuditEntry(namespace, name string, f release.Freeze) release.AuditEntry {
	return release.AuditEntry{
		At: f.Since, Namespace: namespace, Release: name, Action: release.AuditFreeze, Result: release.AuditDone,
		By: f.By, Claimed: f.Claimed, Reason: f.Reason, ID: "freeze-" + f.Since.Format(time.RFC3339Nano),
	}
}
