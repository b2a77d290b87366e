//go:build linux

package main

import (
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/google/uuid"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/store/audit"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

const (
	auditedReleases = 1000
	entriesOfEach   = 100
	keptRevisions   = 10
)

// history reads the audit trails of many releases.
func (b *bench) history([]string) {
	b.manyReleases()
	for _, flags := range []string{"--since=7d", "--since=400d", "--since=400d -o=csv", "--since=400d -o=json"} {
		var seconds samples
		for range *rounds {
			b.rest()
			args := append([]string{"history", "-A", "--kubeconfig", b.far}, strings.Fields(flags)...)
			seconds = append(seconds, b.run(b.belay, args...).seconds)
		}
		fmt.Printf("history -A %s, s: %s\n", flags, seconds)
	}
}

// manyReleases gives each copies of what real runs have stored: its last revisions with their journals, and one audit
// entry for each day.
func (b *bench) manyReleases() {
	cluster := must(kube.Connect(must(must(kube.Target{Kubeconfig: b.Kubeconfig}.Capture()).Config())))
	kept, entries := b.auditedRuns(cluster)
	var namespaces []string
	for range auditedReleases / 10 {
		namespaces = append(namespaces, b.newNamespace())
	}
	check(parallel.Each(make([]int, auditedReleases), func(i, _ int) error {
		namespace, name := namespaces[i%len(namespaces)], fmt.Sprint("app-", i)
		for _, original := range kept {
			secret := &core.Secret{Type: original.Type, Data: original.Data, ObjectMeta: meta.ObjectMeta{
				Name:   strings.Replace(original.Name, ".app.", "."+name+".", 1),
				Labels: maps.Clone(original.Labels), Annotations: original.Annotations,
			}}
			secret.Labels["name"] = name
			must(cluster.Secrets(namespace).Create(ctx, secret, meta.CreateOptions{}))
		}
		own := make([]release.AuditEntry, entriesOfEach)
		for day := range own {
			own[day] = entries[day%len(entries)]
			own[day].At = time.Now().Add(-time.Duration(day) * 24 * time.Hour)
			own[day].Run, own[day].ID, own[day].RecordUID = uuid.NewString(), uuid.NewString(), uuid.NewString()
		}
		trail := audit.Trail{Cluster: cluster, Namespace: namespace, Release: name, Keep: 9600 * time.Hour}
		return trail.Append(ctx, own...)
	}))
}

// auditedRuns deploys one release under a policy with an audit trail, and returns what that leaves.
func (b *bench) auditedRuns(cluster *kube.Cluster) (kept []core.Secret, entries []release.AuditEntry) {
	check(cluster.EnsureNamespace(ctx, "belay-system"))
	policy := &core.ConfigMap{
		ObjectMeta: meta.ObjectMeta{Name: "belay-policy"},
		Data:       map[string]string{"policy.yaml": "audit: {keep: 9600h}"},
	}
	must(b.Client.CoreV1().ConfigMaps("belay-system").Create(ctx, policy, meta.CreateOptions{}))
	namespace := b.newNamespace()
	for range keptRevisions {
		b.run(b.belay, "upgrade", "--install", "app", shop, "-n", namespace, "--settle=0s", "--reason=a weekly release")
	}
	trail := must(cluster.ListSecrets(ctx, namespace, audit.Selector(time.Time{})))
	return must(cluster.ListSecrets(ctx, namespace, journal.Selector)), must(audit.Decode(&trail[0]))
}
