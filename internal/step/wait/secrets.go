package wait

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"sync"
	"time"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/readiness"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/secrets"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
)

// secretsFreshFor is how long the messages of a pod are masked by what was read before. A log never is.
const secretsFreshFor = 2 * time.Second

// podMasks adds to a release's mask the secrets that its pods can see: those of the Secrets that they refer to, as
// those are in the cluster, and those that have been filled into the release's own since the apply. It forgets none,
// since a pod keeps a value that has been rotated.
type podMasks struct {
	cluster *kube.Cluster
	run     run.Ref
	own     []secrets.Reference

	mu     sync.Mutex
	mask   text.Mask
	known  map[string]bool
	readAt map[types.UID]time.Time
}

func newPodMasks(w Waiter) *podMasks {
	return &podMasks{
		cluster: w.Cluster,
		run:     w.Run,
		own:     w.OwnSecrets,
		mask:    w.Mask,
		known:   map[string]bool{},
		readAt:  map[types.UID]time.Time{},
	}
}

// read returns the mask for what some pods have said until now. complete is false if they can see a Secret that could
// not be read.
func (m *podMasks) read(ctx context.Context, pods ...*core.Pod) (_ text.Mask, complete bool) {
	ctx, cancel := context.WithTimeout(ctx, collectTimeout)
	defer cancel()
	var objects []manifest.Object
	referred := map[secrets.Reference]bool{}
	for _, pod := range pods {
		fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(pod) // a pod always converts
		o := manifest.Wrap(fields)
		o.SetGroupVersionKind(core.SchemeGroupVersion.WithKind("Pod"))
		objects = append(objects, o)
		for _, reference := range secrets.ReferredToBy(o) {
			referred[reference] = true
		}
	}
	readOwn := parallel.Begin(func() ([]string, error) {
		found, _ := m.cluster.ReadSecrets(ctx, m.own) // the mask has them as they were rendered
		return found, nil
	})
	found, complete := m.cluster.ReadSecrets(ctx, slices.Collect(maps.Keys(referred)))
	own, _ := readOwn()
	found = secrets.ToMask(slices.Concat(found, own, secrets.In(objects)), objects, m.run.Release, m.run.Namespace)

	m.mu.Lock()
	defer m.mu.Unlock()
	for _, pod := range pods {
		m.readAt[pod.UID] = time.Now()
	}
	found = slices.DeleteFunc(found, func(secret string) bool { return m.known[secret] })
	for _, secret := range found {
		m.known[secret] = true
	}
	m.mask = m.mask.With(found...)
	if !complete && slices.ContainsFunc(pods, hasExecProbe) {
		m.mask = m.mask.Hiding(probeOutput)
	}
	return m.mask, complete
}

// probeOutput matches what a probe has printed, in the kubelet's event about it.
var probeOutput = regexp.MustCompile(`(?s)((?:Readiness|Liveness|Startup) probe (?:failed|warning): ).*`)

func hasExecProbe(pod *core.Pod) bool {
	containers := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	return slices.ContainsFunc(containers, func(c core.Container) bool {
		probes := []*core.Probe{c.ReadinessProbe, c.LivenessProbe, c.StartupProbe}
		return slices.ContainsFunc(probes, func(probe *core.Probe) bool { return probe != nil && probe.Exec != nil })
	})
}

// forMessages is the mask for the causes and events of the targets that have trouble. A probe's output and a
// container's last words are in those.
func (m *podMasks) forMessages(ctx context.Context, targets []judged) text.Mask {
	m.mu.Lock()
	mask := m.mask
	var due []*core.Pod
	for _, j := range targets {
		for _, pod := range j.Pods {
			if len(j.Troubles) > 0 && readiness.HasStarted(pod) && time.Since(m.readAt[pod.UID]) > secretsFreshFor {
				due = append(due, pod)
			}
		}
	}
	m.mu.Unlock()
	if len(due) > 0 {
		mask, _ = m.read(ctx, due...)
	}
	return mask
}

// OwnSecrets picks the Secrets of a release that are read again to mask a log: first those that look as if they were
// left for something to fill in, and no more than one round of requests can read.
func OwnSecrets(objects []manifest.Object) []secrets.Reference {
	const most = 20
	var blank, others []secrets.Reference
	for _, o := range objects {
		if !manifest.RefOf(o).Is("", "Secret") {
			continue
		}
		reference := secrets.Reference{Namespace: o.GetNamespace(), Name: o.GetName(), Optional: true}
		if values := manifest.Scalars(o.Object["data"]); len(values) == 0 || slices.Contains(values, "") {
			blank = append(blank, reference)
		} else {
			others = append(others, reference)
		}
	}
	return slices.Concat(blank, others)[:min(len(blank)+len(others), most)]
}
