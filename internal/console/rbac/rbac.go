// Package rbac asks Kubernetes what a person may do with releases.belay.dev. No such resource is served: it exists only
// in roles.
package rbac

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/hashicorp/golang-lru/v2/expirable"
	authorization "k8s.io/api/authorization/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/console/login"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/util/logs"
)

// listLifetime is how long the overview goes by an answer, since it needs one for each namespace.
const listLifetime = 10 * time.Second

// Reviewer makes SubjectAccessReviews.
type Reviewer struct {
	cluster *kube.Cluster
	lists   *expirable.LRU[[sha256.Size]byte, bool]
}

// New needs credentials that may create those.
func New(cluster *kube.Cluster) Reviewer {
	return Reviewer{cluster, expirable.NewLRU[[sha256.Size]byte, bool](100_000, nil, listLifetime)}
}

// May asks anew each time about one release or fleet.
func (r Reviewer) May(ctx context.Context, person login.Person, verb, namespace, name string) (bool, error) {
	key := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", person.Name, person.Groups, verb, namespace))
	if isAllowed, isKnown := r.lists.Get(key); isKnown && name == "" {
		return isAllowed, nil
	}
	isAllowed, err := r.review(ctx, person, &authorization.ResourceAttributes{
		Group: "belay.dev", Resource: "releases", Verb: verb, Namespace: namespace, Name: name,
	})
	if err == nil && name == "" {
		r.lists.Add(key, isAllowed)
	}
	return isAllowed, err
}

// MayReadLog reports whether the cluster confirms that the person may read a pod's log themselves.
func (r Reviewer) MayReadLog(ctx context.Context, person login.Person, namespace, pod string) bool {
	isAllowed, err := r.review(ctx, person, kube.LogAccess(namespace, pod))
	logs.Dropped(ctx, "asking whether a person may read a log", err)
	return isAllowed
}

func (r Reviewer) review(
	ctx context.Context, person login.Person, access *authorization.ResourceAttributes,
) (bool, error) {
	review := &authorization.SubjectAccessReview{Spec: authorization.SubjectAccessReviewSpec{
		User:               person.Name,
		Groups:             append([]string{"system:authenticated"}, person.Groups...),
		ResourceAttributes: access,
	}}
	review, err := r.cluster.Typed.AuthorizationV1().SubjectAccessReviews().Create(ctx, review, meta.CreateOptions{})
	if err != nil {
		return false, fmt.Errorf("asking the cluster what you may do: %w", err)
	}
	return review.Status.Allowed, nil
}
