package wait

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/internal/kube/kubetest"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/readiness"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

func deployment(name string) object.Ref {
	return object.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: kubetest.Namespace, Name: name}
}

func ready(name string) judged {
	return judged{Target: Target{Ref: deployment(name)}, Result: readiness.Result{Ready: true}}
}

func starting(name string) judged {
	return judged{Target: Target{Ref: deployment(name)}, Result: readiness.Result{Detail: "0 of 1 new pods ready"}}
}

func troubled(name string, kind trouble.Kind, attempts int) judged {
	t := trouble.New(kind, "Broken", "it broke")
	t.Object = name
	t.Attempts = attempts
	j := starting(name)
	j.Troubles = []trouble.Trouble{t}
	return j
}

func seeing(targets ...judged) snapshot { return snapshot{current: true, targets: targets} }

// begun is a wait that began that long ago. It has a timeout of a minute, and gives up at the third failure.
func begun(ago time.Duration) *waiting {
	waiter := Waiter{
		Run:    run.Ref{Namespace: kubetest.Namespace},
		Limits: run.Limits{Timeout: time.Minute, MaxAttempts: 3},
		Began:  time.Now().Add(-ago),
		Report: func(bool, string, run.Evidence) {},
	}
	return newWaiting(waiter)
}

// resultFor is empty if the wait goes on.
func (w *waiting) resultFor(t *testing.T, now snapshot) Ending {
	result, over, err := w.judge(t.Context(), now)
	require.NoError(t, err)
	require.Equal(t, over, result.Result != "")
	return result
}

func TestHowAWaitEnds(t *testing.T) {
	const inTime, tooLate = time.Second, time.Hour
	web := []object.Ref{deployment("web")}
	outage := snapshot{readErrors: []trouble.Trouble{trouble.Outage("no answer")}}
	for name, row := range map[string]struct {
		ago     time.Duration
		now     snapshot
		verdict run.Result
		late    []object.Ref
	}{
		"all are ready":   {inTime, seeing(ready("web"), ready("db")), run.Done, nil},
		"one is starting": {inTime, seeing(starting("web"), ready("db")), "", nil},
		"a few failures":  {inTime, seeing(troubled("web", trouble.MayHeal, 2)), "", nil},
		"too many failures": {
			inTime, seeing(troubled("web", trouble.MayHeal, 3), ready("db")), run.Failing, web,
		},
		"failures beside a start": {
			inTime, seeing(troubled("web", trouble.MayHeal, 9), starting("db")), "", nil,
		},
		"a failure for good": {
			inTime, seeing(troubled("web", trouble.Final, 1), starting("db")), run.Stuck, web,
		},
		"the timeout":                    {tooLate, seeing(starting("web"), ready("db")), run.TimedOut, web},
		"an outage":                      {inTime, outage, "", nil},
		"an outage is no timeout":        {tooLate, outage, run.Stuck, nil},
		"nor is a server that is silent": {tooLate, snapshot{}, run.Stuck, nil},
	} {
		t.Run(name, func(t *testing.T) {
			result := begun(row.ago).resultFor(t, row.now)
			require.Equal(t, row.verdict, result.Result)
			require.Equal(t, row.late, result.Late)
			if row.verdict != "" && row.verdict != run.Done {
				require.NotEmpty(t, result.Evidence.Cause().Message, "every hold explains itself")
			}
		})
	}
}

func TestARetryCountsFailuresAfresh(t *testing.T) {
	w := begun(0)
	w.CountAfresh = true
	require.Empty(t, w.resultFor(t, seeing(troubled("web", trouble.MayHeal, 10))).Result)
	require.Empty(t, w.resultFor(t, seeing(troubled("web", trouble.MayHeal, 12))).Result)
	require.Equal(t, run.Failing, w.resultFor(t, seeing(troubled("web", trouble.MayHeal, 13))).Result)
}

func TestACrashLoopGetsOneMoreTryOnceItsDatabaseIsUp(t *testing.T) {
	w := begun(0)
	require.Empty(t, w.resultFor(t, seeing(troubled("web", trouble.MayHeal, 7), starting("db"))).Result)
	require.Empty(t, w.resultFor(t, seeing(troubled("web", trouble.MayHeal, 7), ready("db"))).Result)
	require.Equal(t, run.Failing, w.resultFor(t, seeing(troubled("web", trouble.MayHeal, 8), ready("db"))).Result)
}

func TestARegistrationGoesAheadUnlessItsServerHasNoImage(t *testing.T) {
	server := troubled("server", trouble.MayHeal, 1)
	server.Endpoints = true
	require.Empty(t, begun(0).resultFor(t, seeing(server)).Result)
	result := begun(40*time.Second).resultFor(t, seeing(server))
	require.Equal(t, run.Done, result.Result)
	require.Contains(t, result.Warnings[0], "applied anyway")
	server.Troubles[0].ErrorCode = run.CodeImagePull
	require.Empty(t, begun(40*time.Second).resultFor(t, seeing(server)).Result)
}

func TestTargets(t *testing.T) {
	entry := func(version, kind, name string, place manifest.Place) bundle.Entry {
		text := fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}}", version, kind, name)
		return bundle.Entry{Object: kubetest.Object(t, text), Place: place}
	}
	rendered := &bundle.Rendered{Entries: []bundle.Entry{
		entry("apps/v1", "Deployment", "db", manifest.Place{}),
		entry("apps/v1", "Deployment", "other", manifest.Place{}),
		entry("v1", "ConfigMap", "settings", manifest.Place{}),
		entry("apps/v1", "Deployment", "app", manifest.Place{Wave: 1, Needs: []manifest.Need{{On: 0}, {On: 2}}}),
	}}
	db := []object.Ref{deployment("db")}
	for name, row := range map[string]struct {
		wave          int
		late, skipped []object.Ref
		want          []string
	}{
		"between waves, only what the next needs": {wave: 0, want: []string{"db"}},
		"at the end, all that has a readiness":    {wave: 1, want: []string{"db", "other", "app"}},
		"not what is late, nor what needs that":   {wave: 1, late: db, want: []string{"other"}},
		"not what was skipped":                    {wave: 1, skipped: db, want: []string{"other", "app"}},
	} {
		var names []string
		scope := Scope{Rendered: rendered, Wave: row.wave, Late: row.late, Skipped: row.skipped}
		for _, target := range Targets(scope) {
			names = append(names, target.Name)
		}
		require.Equal(t, row.want, names, name)
	}
}

func TestEqualEventsAreOneAndWarningsComeFirst(t *testing.T) {
	event := func(kind, pod, message string) *core.Event {
		about := core.ObjectReference{Kind: "Pod", Name: pod, UID: types.UID("uid-of-" + pod)}
		return &core.Event{Type: kind, InvolvedObject: about, Message: message, Count: 2}
	}
	groups := groupEvents([]*core.Event{
		event("Normal", "web-1", "scheduled"),
		event("Warning", "web-1", "web-1 was refused hunter2secret"),
		event("Warning", "web-2", "web-2 was refused hunter2secret"),
	}, text.NewMask("hunter2secret"))
	require.Equal(t, []release.Event{
		{Type: "Warning", Object: "Pod/web-1", Message: "web-1 was refused ***", Count: 4},
		{Type: "Normal", Object: "Pod/web-1", Message: "scheduled", Count: 2},
	}, groups)
}

func TestACrashedPodsLogIsWantedBeforeARunningOnes(t *testing.T) {
	pod := func(name string, state core.ContainerState) *core.Pod {
		statuses := []core.ContainerStatus{{Name: "main", State: state}}
		return &core.Pod{ObjectMeta: meta.ObjectMeta{Name: name}, Status: core.PodStatus{ContainerStatuses: statuses}}
	}
	running := pod("running", core.ContainerState{Running: &core.ContainerStateRunning{}})
	crashed := pod("crashed", core.ContainerState{Terminated: &core.ContainerStateTerminated{ExitCode: 1}})
	web := starting("web")
	web.Pods = []*core.Pod{running}
	require.Empty(t, wantedLogs([]judged{web}, false), "a workload's log stays to be read later")
	require.Equal(t, running, wantedLogs([]judged{web}, true)[0].pod)
	web.Pods = []*core.Pod{running, crashed}
	wanted := wantedLogs([]judged{web}, true)
	require.Len(t, wanted, 1)
	require.Equal(t, crashed, wanted[0].pod)
}
