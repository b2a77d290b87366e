package wait

import (
	"context"
	"slices"
	"strings"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/util/text"
)

// Deletion is a person's request to delete pods that block a rollout.
type Deletion struct {
	Pods []string
	// Asked is when. A younger pod of the same name is already the replacement.
	Asked time.Time
	// Last is set for the last wait, which has every pod of the release before it.
	Last bool
}

// deletePods deletes those of the named pods that belong to the targets.
func (w *wait) deletePods(ctx context.Context, l look) error {
	var ours []*core.Pod
	for _, j := range l.all {
		ours = append(ours, j.Pods...)
	}
	for _, label := range w.Deletion.Pods {
		name := strings.TrimPrefix(label, "Pod/")
		at := slices.IndexFunc(ours, func(pod *core.Pod) bool { return pod.Name == name })
		switch {
		case at < 0 && !w.Deletion.Last:
			continue
		case at < 0 && l.hasLivePod(name):
			w.strangers = append(w.strangers, "Pod/"+name)
		case at < 0:
			w.notes = append(w.notes, text.Line("Pod/"+name, 300)+" was not deleted, since it is already gone")
		case ours[at].CreationTimestamp.Time.Before(w.Deletion.Asked.Truncate(time.Second)): // its time is cut to the second
			pod := ours[at]
			err := w.Cluster.Typed.CoreV1().Pods(pod.Namespace).Delete(ctx, name, *meta.NewPreconditionDeleteOptions(string(pod.UID)))
			if kube.IgnoreNotFound(err) != nil {
				return err
			}
		}
		w.handled = append(w.handled, label)
	}
	return nil
}

func (l look) hasLivePod(name string) bool {
	for _, pods := range l.scene.Pods {
		if slices.ContainsFunc(pods, func(pod *core.Pod) bool { return pod.Name == name && pod.DeletionTimestamp == nil }) {
			return true
		}
	}
	return false
}

// refuseStrangers holds the run for pods that a person named, and that are not the release's to delete.
func (w *wait) refuseStrangers() Result {
	t := trouble.New(trouble.Final, "NoSuchPod", "%s is not one of the pods that the release waits for, so it was not deleted", text.List(w.strangers, 5))
	return Result{Outcome: run.Outcome{Verdict: run.Stuck, Evidence: trouble.Explain([]trouble.Trouble{t}, w.Mask, 1)}}
}
