package wait

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/internal/rules/readiness"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

const (
	mostEvents = 20
	// collectTimeout keeps a slow cluster from holding back the pause that the evidence is for.
	collectTimeout = 5 * time.Second
)

// events collects those of the late objects and of their own rollouts: not of older ones, nor of neighbours.
func (w *wait) events(ctx context.Context, late look) []release.Event {
	ctx, cancel := context.WithTimeout(ctx, collectTimeout)
	defer cancel()
	related, namespaces := map[types.UID]bool{}, map[string]bool{}
	for _, j := range late.all {
		if j.live != nil && j.Namespace != "" {
			related[j.live.GetUID()], namespaces[j.Namespace] = true, true
		}
		for _, owner := range j.Owners {
			related[owner] = true
		}
		for _, pod := range j.Pods {
			related[pod.UID] = true
		}
	}
	var found []*core.Event
	for namespace := range namespaces {
		// The watch carries only warnings. What cannot be listed is noted elsewhere, and the verdict stands without it.
		if list, err := w.Cluster.Typed.CoreV1().Events(namespace).List(ctx, meta.ListOptions{}); err == nil {
			for i, event := range list.Items {
				// A Deployment's own events are about all of its rollouts.
				older := event.Reason == "ScalingReplicaSet" && readiness.LastSeen(&event).Before(w.State.StartedAt.Add(-time.Second))
				if related[event.InvolvedObject.UID] && !older {
					found = append(found, &list.Items[i])
				}
			}
		}
	}
	return group(found, w.Mask)
}

// group adds up events that say the same of objects of one kind, and puts warnings first.
func group(events []*core.Event, mask text.Mask) []release.Event {
	slices.SortFunc(events, func(a, b *core.Event) int { return cmp.Compare(a.Name, b.Name) })
	var groups []release.Event
	index := map[[3]string]int{}
	for _, event := range events {
		about := event.InvolvedObject
		general := strings.NewReplacer(string(about.UID), "", about.Name, "").Replace(event.Message)
		key := [3]string{about.Kind, event.Reason, general}
		i, seen := index[key]
		if !seen {
			i, index[key] = len(groups), len(groups)
			groups = append(groups, release.Event{
				Type: text.Line(event.Type, 20), Reason: mask.Line(event.Reason, 100),
				Object: text.Line(about.Kind+"/"+about.Name, 300), Message: mask.Line(event.Message, 600),
			})
		}
		groups[i].Count += readiness.Count(event)
		if seen := readiness.LastSeen(event).UTC(); seen.After(groups[i].LastSeen) {
			groups[i].LastSeen = seen
		}
	}
	slices.SortStableFunc(groups, func(a, b release.Event) int {
		return cmp.Or(cmp.Compare(b.Type, a.Type), cmp.Compare(len(b.Message)/40, len(a.Message)/40)) // the telling ones are the long ones
	})
	return groups[:min(len(groups), mostEvents)]
}

func (w *wait) serving(late look) string {
	old := 0
	for _, j := range late.all {
		old += j.OldPods
	}
	verb := "serve"
	switch old {
	case 0:
		return ""
	case 1:
		verb = "serves"
	}
	// After a failed revision, the old pods could be from either.
	if w.State.LastGood > 0 && w.State.LastGood == w.State.Revision-1 {
		return fmt.Sprintf("%s of revision %d still %s", text.Count(old, "pod"), w.State.LastGood, verb)
	}
	return fmt.Sprintf("%s from before still %s", text.Count(old, "pod"), verb)
}
