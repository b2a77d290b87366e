package controller

import (
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/internal/resource"
	"github.com/belay/belay/release"
)

// memo is what one pass over a resource leaves for the next. Only one pass at a time has it.
type memo struct {
	uid types.UID
	// replacedVersion is the resourceVersion that the latest write has replaced. The cache may still have that.
	replacedVersion string
	// moving is the release.Phase of a run that a pass has found under way. Watches read it at any time.
	moving atomic.Value
	// starting is the input of a run that has been started, until it is known whether that refuses it.
	starting *v1alpha1.Input
	// isFetching is set while the status may be behind a chart that has changed. Other resources' passes read it.
	isFetching atomic.Bool
	// isFrozen is set while its run waits for a freeze.
	isFrozen atomic.Bool
	asked
}

// asked lasts for as long as a resource asks for the same.
type asked struct {
	request request
	// since is when a pass first saw the request, and chartSince is how old a chart may be to count for it.
	since, chartSince time.Time
	// input is the digest of the latest input that was read for it, and inputSince is when that was first read.
	input      string
	inputSince time.Time
	// troubledSince is when the present run of errors or refusals began. A refused input is planned again at nextTry,
	// and refusal is why the latest such plan was refused.
	troubledSince, nextTry time.Time
	refusal                string
	inspection             inspection
}

// request is all by which a resource asks for something new.
type request struct {
	generation      int64
	check, redeploy string
}

// chartGrace lets resources that change together share one download.
const chartGrace = 2 * time.Second

func (r *reconciler) memoOf(br *v1alpha1.BelayRelease, now time.Time) *memo {
	known, _ := r.memos.Load(resource.KeyOf(br))
	m, _ := known.(*memo)
	if m == nil || m.uid != br.UID {
		m = &memo{uid: br.UID}
		r.memos.Store(resource.KeyOf(br), m)
	}
	wanted := request{
		generation: br.Generation,
		check:      br.Annotations[v1alpha1.CheckAnnotation],
		redeploy:   br.Annotations[v1alpha1.RedeployAnnotation],
	}
	if wanted != m.request {
		chartSince := now.Add(-chartGrace)
		if wanted.check != m.request.check {
			chartSince = now
		}
		m.asked = asked{request: wanted, since: now, chartSince: chartSince}
	}
	m.moving.Store(release.Phase(""))
	return m
}

// wakeForChange asks for a pass, unless the change only shows that a run is still as the last pass has found it.
func (r *reconciler) wakeForChange(key resource.Key, change change) {
	if known, isKnown := r.memos.Load(key); isKnown && change.isOfRelease {
		moving, _ := known.(*memo).moving.Load().(release.Phase)
		if moving != "" && (change.phase == moving || change.phase == "") {
			return
		}
	}
	r.wake(key)
}

// backoff is as long as the trouble has lasted, within bounds.
func (a *asked) backoff(now time.Time, most time.Duration) time.Duration {
	if a.troubledSince.IsZero() {
		a.troubledSince = now
	}
	return min(max(now.Sub(a.troubledSince), 2*time.Second), most)
}
