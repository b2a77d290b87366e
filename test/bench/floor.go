//go:build linux

package main

import (
	"os/exec"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apps "k8s.io/api/apps/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/manifest"
)

func (b *bench) newNamespace() string {
	namespace := b.namespace()
	check(must(kube.Connect(b.Config)).EnsureNamespace(ctx, namespace))
	return namespace
}

// floor is the time that the cluster itself needs: a bare client applies the rendered objects, 32 at a time, and sees
// the Deployments ready. It leaves out rendering, hooks, the dry run and the record.
func (b *bench) floor(kubeconfig string, chart, change []string) (seconds [2]float64) {
	namespace := b.newNamespace()
	cluster := must(kube.Connect(must(clientcmd.BuildConfigFromFlags("", kubeconfig))))
	must(cluster.Discover(ctx))
	var objects []manifest.Object
	each := func(do func(manifest.Object) error) {
		tierOf := func(o manifest.Object) int { return manifest.Tier(manifest.RefOf(o)) }
		for _, tier := range manifest.Batches(objects, tierOf) {
			var group errgroup.Group
			group.SetLimit(32)
			for _, o := range tier {
				if o.GetNamespace() == "" {
					o.SetNamespace(namespace)
				}
				group.Go(func() error { return do(o) })
			}
			check(group.Wait())
		}
	}
	for i, flags := range [][]string{nil, change} {
		args := slices.Concat([]string{"template", "app", "-n", namespace, "--no-hooks"}, chart, flags)
		rendered := must(exec.Command(b.helm, args...).Output())
		objects = manifest.Objects(must(manifest.Parse(manifest.SplitRendered(string(rendered)))))
		b.rest()
		began := time.Now()
		each(func(o manifest.Object) error {
			client := must(cluster.ClientFor(ctx, manifest.RefOf(o)))
			_, err := client.Apply(ctx, o.GetName(), o, meta.ApplyOptions{FieldManager: "floor"})
			return err
		})
		until(func() bool {
			deployments := must(cluster.Typed.AppsV1().Deployments(namespace).List(ctx, meta.ListOptions{}))
			return !slices.ContainsFunc(deployments.Items, rolling)
		})
		seconds[i] = time.Since(began).Seconds()
	}
	each(func(o manifest.Object) error {
		return must(cluster.ClientFor(ctx, manifest.RefOf(o))).Delete(ctx, o.GetName(), meta.DeleteOptions{})
	})
	return seconds
}

func rolling(d apps.Deployment) bool {
	s := d.Status
	return s.ObservedGeneration < d.Generation || s.UpdatedReplicas < *d.Spec.Replicas ||
		s.Replicas > s.UpdatedReplicas || s.AvailableReplicas < s.Replicas
}
