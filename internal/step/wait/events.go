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
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/belay/belay/internal/rules/readiness"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

const (
	mostEvents = 20
	// collectTimeout keeps a slow cluster from holding back the pause that the evidence is for.
	collectTimeout = 5 * time.Second
)

// collectEvents reads those of the late objects and of their own rollouts: not of older ones, nor of neighbours.
// It lists them afresh, since the feeds carry only warnings.
func (w Waiter) collectEvents(ctx context.Context, late []judged) []release.Event {
	ctx, cancel := context.WithTimeout(ctx, collectTimeout)
	defer cancel()
	related, namespaces := relatedTo(late)
	var found []*core.Event
	for namespace := range namespaces {
		list, err := w.Cluster.Typed.CoreV1().Events(namespace).List(ctx, meta.ListOptions{})
		if err != nil { // the result stands without them
			logs.Dropped(ctx, "listing events", err)
			continue
		}
		for i := range list.Items {
			event := &list.Items[i]
			if related.Has(event.InvolvedObject.UID) && !w.isOfEarlierRollout(event) {
				found = append(found, event)
			}
		}
	}
	return groupEvents(found, w.Mask)
}

// relatedTo lists the objects whose events tell of the late ones, and where to look for those.
func relatedTo(late []judged) (uids sets.Set[types.UID], namespaces sets.Set[string]) {
	uids = sets.New[types.UID]()
	namespaces = sets.New[string]()
	for _, j := range late {
		if j.live != nil && j.Namespace != "" {
			uids.Insert(j.live.GetUID())
			namespaces.Insert(j.Namespace)
		}
		uids.Insert(j.Owners...)
		for _, pod := range j.Pods {
			uids.Insert(pod.UID)
		}
	}
	return uids, namespaces
}

// isOfEarlierRollout sorts out a Deployment's own events, which are about all of its rollouts.
func (w Waiter) isOfEarlierRollout(event *core.Event) bool {
	return event.Reason == "ScalingReplicaSet" && readiness.LastSeen(event).Before(w.RunStarted.Add(-time.Second))
}

// groupEvents adds up events that say the same of objects of one kind, and puts the most telling first.
func groupEvents(events []*core.Event, mask text.Mask) []release.Event {
	type gist struct{ kind, reason, message string }
	slices.SortFunc(events, func(a, b *core.Event) int { return cmp.Compare(a.Name, b.Name) })
	var groups []release.Event
	index := map[gist]int{}
	for _, event := range events {
		about := event.InvolvedObject
		withoutNames := strings.NewReplacer(string(about.UID), "", about.Name, "").Replace(event.Message)
		key := gist{about.Kind, event.Reason, withoutNames}
		if _, seen := index[key]; !seen {
			index[key] = len(groups)
			groups = append(groups, release.Event{
				Type:    text.Line(event.Type, 20),
				Reason:  mask.Line(event.Reason, 100),
				Object:  text.Line(about.Kind+"/"+about.Name, 300),
				Message: mask.Line(event.Message, 600),
			})
		}
		group := &groups[index[key]]
		group.Count += readiness.Count(event)
		if seen := readiness.LastSeen(event).UTC(); seen.After(group.LastSeen) {
			group.LastSeen = seen
		}
	}
	slices.SortStableFunc(groups, mostTellingFirst)
	return groups[:min(len(groups), mostEvents)]
}

// mostTellingFirst puts Warning before Normal, and then clearly longer messages before shorter ones.
func mostTellingFirst(a, b release.Event) int {
	const clearly = 40
	return cmp.Or(cmp.Compare(b.Type, a.Type), cmp.Compare(len(b.Message)/clearly, len(a.Message)/clearly))
}

// stillServing says how many pods from before the run are ready, or returns "".
func (w Waiter) stillServing(late []judged) string {
	old := 0
	for _, j := range late {
		old += j.OldPods
	}
	if old == 0 {
		return ""
	}
	verb := "serve"
	if old == 1 {
		verb = "serves"
	}
	if w.LastGood > 0 && w.LastGood == w.Run.Revision-1 {
		return fmt.Sprintf("%s of revision %d still %s", text.Count(old, "pod"), w.LastGood, verb)
	}
	// After a failed revision, the old pods could be from either.
	return fmt.Sprintf("%s from before still %s", text.Count(old, "pod"), verb)
}
