package wait

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/readiness"
	"github.com/belay/belay/internal/rules/trouble"
)

func TestWhatHappensToAPodUnwatched(t *testing.T) {
	since := time.Unix(1000, 0)
	endedAt := func(seconds int64) core.ContainerState {
		return core.ContainerState{Terminated: &core.ContainerStateTerminated{FinishedAt: meta.Unix(seconds, 0)}}
	}
	for name, row := range map[string]struct {
		change func(*core.PodStatus)
		reason string
	}{
		"nothing": {func(*core.PodStatus) {}, ""},
		"a restart, before": {func(s *core.PodStatus) {
			s.ContainerStatuses[0].LastTerminationState = endedAt(999)
		}, ""},
		"a restart": {func(s *core.PodStatus) {
			s.ContainerStatuses[0].LastTerminationState = endedAt(1001)
		}, "Restarted"},
		"a sidecar's restart": {func(s *core.PodStatus) {
			s.InitContainerStatuses[0].LastTerminationState = endedAt(1001)
		}, "Restarted"},
		"a spell of trouble": {func(s *core.PodStatus) {
			s.Conditions[0].LastTransitionTime = meta.Unix(1010, 0)
		}, "LostReadiness"},
		"an eviction": {func(s *core.PodStatus) {
			s.Phase = core.PodFailed
			s.ContainerStatuses[0].State = endedAt(1001)
		}, ""},
	} {
		pod := &core.Pod{
			Spec: core.PodSpec{
				RestartPolicy: core.RestartPolicyAlways,
				InitContainers: []core.Container{
					{Name: "proxy", RestartPolicy: new(core.ContainerRestartPolicyAlways)},
				},
			},
			Status: core.PodStatus{
				Phase:                 core.PodRunning,
				Conditions:            []core.PodCondition{{Type: core.PodReady, Status: core.ConditionTrue}},
				InitContainerStatuses: []core.ContainerStatus{{Name: "proxy"}},
				ContainerStatuses:     []core.ContainerStatus{{Name: "app"}},
			},
		}
		row.change(&pod.Status)
		w := &Watch{baseline: Baseline{Since: since}, wasReady: map[types.UID]bool{}}
		harm, _ := w.harmToPod(pod)
		require.Equal(t, row.reason, harm.Reason, name)
	}
}

func TestACustomResourceGetsTheGraceUnlessItSaysThatItFails(t *testing.T) {
	ref := object.Ref{APIVersion: "a.example/v1", Kind: "A", Name: "a"}
	with := func(found trouble.Trouble) judged {
		result := readiness.Result{Troubles: []trouble.Trouble{found}}
		return judged{Target: Target{Ref: ref}, Result: result, live: manifest.Stub(ref)}
	}
	require.True(t, with(trouble.Trouble{Kind: trouble.Slow}).mayBeAdjusting())
	require.False(t, with(trouble.Trouble{Kind: trouble.Final}).mayBeAdjusting())
	require.False(t, with(trouble.Trouble{Kind: trouble.MayHeal, Lasting: true}).mayBeAdjusting())
}
