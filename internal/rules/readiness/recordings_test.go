package readiness

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apps "k8s.io/api/apps/v1"
	batch "k8s.io/api/batch/v1"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
)

// recording is what kubelet 1.34 reported of one scenario. Its objects and events are one final snapshot.
type recording struct {
	Objects  []json.RawMessage
	Events   []*core.Event
	Timeline []struct {
		Seconds float64
		Pod     string
		Status  core.PodStatus
	} `json:"podStatusTimeline"`
}

func readRecording(t *testing.T, name string) (r recording) {
	data, err := os.ReadFile("testdata/" + name + ".json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &r))
	return r
}

// replay judges the workload at every tenth of a second, with the pods as they then were.
func (r recording) replay(t *testing.T, each func(seconds float64, v Result)) {
	var workload, owner meta.Object
	var spec core.PodSpec
	for _, raw := range r.Objects {
		decoded, _, err := scheme.Codecs.UniversalDeserializer().Decode(raw, nil, nil)
		require.NoError(t, err)
		switch o := decoded.(type) {
		case *apps.Deployment:
			workload = o
		case *apps.ReplicaSet:
			owner = o
			spec = o.Spec.Template.Spec
		case *batch.Job:
			workload = o
			owner = o
			spec = o.Spec.Template.Spec
		}
	}
	uids := map[string]types.UID{}
	for _, event := range r.Events {
		uids[event.InvolvedObject.Name] = event.InvolvedObject.UID
	}
	start := workload.GetCreationTimestamp().Time
	memory := NewMemory()
	pods := map[string]*core.Pod{}
	timeline := r.Timeline
	end := max(timeline[len(timeline)-1].Seconds+4, 15)
	for seconds := 0.1; seconds < end; seconds += 0.1 {
		now := start.Add(time.Duration(seconds * float64(time.Second)))
		for ; len(timeline) > 0 && timeline[0].Seconds <= seconds; timeline = timeline[1:] {
			name := timeline[0].Pod
			pods[name] = &core.Pod{Spec: spec, Status: timeline[0].Status, ObjectMeta: meta.ObjectMeta{
				Name:            name,
				UID:             uids[name],
				OwnerReferences: []meta.OwnerReference{{UID: owner.GetUID(), Controller: new(true)}},
			}}
			memory.Observe(pods[name], now, now, false)
		}
		scene := NewScene(now, run.DefaultLimits().Settle, memory)
		scene.Add(owner)
		for _, pod := range pods {
			scene.Add(pod)
		}
		for _, event := range r.Events {
			if !event.FirstTimestamp.After(now) {
				scene.Add(event)
			}
		}
		each(seconds, scene.Judge(asOf(workload, now)))
	}
}

// asOf gives a Deployment the rosiest status there is, so that only its pods can tell, and a Job the conditions that it
// then had.
func asOf(workload meta.Object, now time.Time) meta.Object {
	if d, ok := workload.(*apps.Deployment); ok {
		d.Status = apps.DeploymentStatus{
			ObservedGeneration: d.Generation,
			Replicas:           1,
			UpdatedReplicas:    1,
			AvailableReplicas:  1,
		}
		return d
	}
	job := workload.(*batch.Job).DeepCopy()
	if job.Status.Conditions[0].LastTransitionTime.After(now) {
		job.Status = batch.JobStatus{}
	}
	return job
}

func TestRecordingsOfARealKubelet(t *testing.T) {
	rows := map[string]struct {
		// since is when the kubelet first reported the failure.
		since           float64
		reason, message string
	}{
		"command-not-found":        {11.6, ReasonStart, "executable file not found"},
		"crash-loop":               {11.4, ReasonCrash, "exit code 1"},
		"healthy":                  {},
		"image-not-found":          {5.3, ReasonPull, "was not found"},
		"image-unauthorized":       {9.1, ReasonPull, "unauthorized"},
		"init-container-failing":   {18.5, ReasonCrash, `init container "setup"`},
		"invalid-image-name":       {3.9, ReasonImageName, "invalid reference format"},
		"job-deadline":             {30, run.ReasonJobFailed, "DeadlineExceeded"},
		"job-failed":               {19.5, ReasonCrash + " " + run.ReasonJobFailed, "exit code 1"},
		"job-onfailure":            {10.2, ReasonCrash + " " + run.ReasonJobFailed, "exit code 1"},
		"liveness-probe-failing":   {24.6, ReasonLiveness, "Liveness probe failed"},
		"missing-configmap-volume": {3, ReasonMount, "not found"},
		"missing-secret-env":       {17.3, ReasonConfig, "not found"},
		"oom-killed":               {20.3, ReasonOOM, "out of memory"},
		"readiness-probe-failing":  {12, ReasonUnhealthy, "Readiness probe failed"},
		"registry-unreachable":     {4.1, ReasonPull, "cannot be pulled"},
		"run-as-non-root":          {4.8, ReasonConfig, "runAsNonRoot"},
	}
	files, err := filepath.Glob("testdata/*.json")
	require.NoError(t, err)
	require.Len(t, files, len(rows))
	for name, row := range rows {
		t.Run(name, func(t *testing.T) {
			var last Result
			readRecording(t, name).replay(t, func(seconds float64, v Result) {
				last = v
				if row.reason == "" {
					situation := trouble.Situation{Troubles: v.Troubles, Troubled: time.Hour}
					require.Equal(t, trouble.Wait, trouble.React(situation, run.DefaultLimits()), "at %.1f s", seconds)
				} else if seconds > row.since+0.1 {
					require.False(t, v.Ready, "at %.1f s", seconds)
					require.NotEmpty(t, v.Troubles, "at %.1f s", seconds)
					require.Contains(t, strings.Fields(row.reason), v.Troubles[0].Reason, "at %.1f s", seconds)
					require.Contains(t, v.Troubles[0].Message, row.message, "at %.1f s", seconds)
				}
			})
			require.Equal(t, row.reason == "", last.Ready)
		})
	}
}

func TestV9APodThatItsLivenessProbeWillKillIsNeverReady(t *testing.T) {
	readRecording(t, "liveness-probe-failing").replay(t, func(seconds float64, v Result) {
		require.False(t, v.Ready, "at %.1f s", seconds)
	})
}
