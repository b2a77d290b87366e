package soak

import (
	"cmp"
	"context"
	"slices"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/plan/clusterpolicy"
	"github.com/belay/belay/internal/rules/health"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/step/wait"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/release"
)

// Deployed is a release whose run is over, and so has only its record to say what it is made of.
type Deployed struct {
	Waiter  wait.Waiter
	Targets []wait.Target
}

// ReadDeployed reads the record of a revision. own are the run's readiness rules, and sensitive are its journal's.
func ReadDeployed(
	ctx context.Context, cluster *kube.Cluster, of run.Ref, own []release.ReadinessRule, sensitive []string,
) (Deployed, error) {
	content, err := record.For(cluster, of).Get(ctx, of.Revision)
	if err != nil {
		return Deployed{}, err
	}
	return DeployedIn(ctx, cluster, of, content, own, sensitive)
}

// DeployedIn is ReadDeployed for a caller that has the record.
func DeployedIn(
	ctx context.Context,
	cluster *kube.Cluster,
	of run.Ref,
	content *record.Release,
	own []release.ReadinessRule,
	sensitive []string,
) (Deployed, error) {
	parsed, err := manifest.Parse(manifest.SplitRendered(content.Manifest))
	if err != nil {
		return Deployed{}, err
	}
	objects := manifest.Objects(parsed)
	d := Deployed{Waiter: wait.Waiter{
		Cluster: cluster,
		Run:     of,
		Limits:  run.DefaultLimits(),
		Mask:    record.For(cluster, of).Mask(ctx, sensitive, content),
		Report:  func(bool, string, run.Evidence) {},
	}}
	for _, target := range wait.Lasting(objects) {
		resource, err := cluster.Resolve(ctx, target.Ref)
		if err != nil {
			return Deployed{}, err
		}
		target.Namespace = cmp.Or(target.Namespace, of.Namespace)
		if !resource.Namespaced {
			target.Namespace = ""
		}
		d.Targets = append(d.Targets, target)
	}
	if slices.ContainsFunc(d.Targets, func(t wait.Target) bool { return health.IsCustom(t.Ref) }) {
		d.Waiter.Rules = RulesOf(ctx, cluster, own)
	}
	return d, nil
}

// RulesOf is a run's own readiness rules, then those of the cluster's policy as it is now, and then Belay's.
func RulesOf(ctx context.Context, cluster *kube.Cluster, own []release.ReadinessRule) *health.Rules {
	policy, err := clusterpolicy.Load(ctx, cluster)
	if err != nil {
		logs.Dropped(ctx, "reading the policy's readiness rules", err)
		return health.With(own...)
	}
	return health.With(slices.Concat(own, policy.Readiness)...)
}

// Without leaves out objects that its run did not answer for.
func (d Deployed) Without(refs []object.Ref) Deployed {
	left := object.SetOf(refs)
	d.Targets = slices.DeleteFunc(slices.Clone(d.Targets), func(t wait.Target) bool { return left[t.Key()] })
	return d
}
