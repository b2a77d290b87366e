package wait

import (
	"context"
	"strings"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/util/text"
)

// PodDeletion is a person's request to delete pods that block a rollout.
type PodDeletion struct {
	Pods []string
	// Asked is when. A younger pod of the same name is already the replacement.
	Asked time.Time
	// LastWait is set for the last wait, which has every pod of the release before it.
	LastWait bool
}

type deletionResult struct {
	// handled are the pods that need nothing more, and foreign are those of them that are not the release's.
	handled, foreign []string
	notes            []string
}

// carryOut deletes those of the named pods that belong to the targets.
func (d PodDeletion) carryOut(ctx context.Context, cluster *kube.Cluster, now snapshot) (deletionResult, error) {
	var result deletionResult
	for _, label := range d.Pods {
		name := strings.TrimPrefix(label, "Pod/")
		pod := now.targetsPod(name)
		switch {
		case pod == nil && !d.LastWait:
			continue // a later wait may have it
		case pod == nil && now.hasLivePod(name):
			result.foreign = append(result.foreign, "Pod/"+name)
		case pod == nil:
			note := text.Line("Pod/"+name, 300) + " was not deleted, since it is already gone"
			result.notes = append(result.notes, note)
		case pod.CreationTimestamp.Time.Before(d.Asked.Truncate(time.Second)): // its time is cut to the second
			options := meta.NewPreconditionDeleteOptions(string(pod.UID))
			err := cluster.Typed.CoreV1().Pods(pod.Namespace).Delete(ctx, name, *options)
			if kube.IgnoreNotFound(err) != nil {
				return result, err
			}
		}
		result.handled = append(result.handled, label)
	}
	return result, nil
}

// targetsPod finds a pod among those of the targets, or returns nil.
func (s snapshot) targetsPod(name string) *core.Pod {
	for _, j := range s.targets {
		for _, pod := range j.Pods {
			if pod.Name == name {
				return pod
			}
		}
	}
	return nil
}

func (s snapshot) hasLivePod(name string) bool {
	for _, pods := range s.scene.Pods {
		for _, pod := range pods {
			if pod.Name == name && pod.DeletionTimestamp == nil {
				return true
			}
		}
	}
	return false
}

// refuseForeignPods holds the run for pods that a person named, and that are not the release's to delete.
func (w *waiting) refuseForeignPods() Ending {
	t := trouble.New(trouble.Final, "NoSuchPod",
		"%s is not one of the pods that the release waits for, so it was not deleted", text.List(w.deleted.foreign, 5))
	return Ending{Result: run.Stuck, Evidence: trouble.Explain([]trouble.Trouble{t}, w.Mask, 1)}
}
