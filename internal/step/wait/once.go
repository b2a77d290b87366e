package wait

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/readiness"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/release"
)

// lookOnce judges the targets as they stand at this moment.
func (w Waiter) lookOnce(ctx context.Context, targets []Target) (snapshot, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	observer := w.observe(ctx, targets)
	for {
		now := observer.snapshot()
		switch {
		case now.current:
			return now, nil
		case len(now.readErrors) > 0:
			return now, now.readErrors[0]
		}
		select {
		case <-ctx.Done():
			return now, ctx.Err()
		case <-observer.changed:
		case <-time.After(longestTrace):
		}
	}
}

// Now says how late objects stand at this moment. Of the Waiter, it needs only Cluster, Run, Limits and Rules.
func (w Waiter) Now(ctx context.Context, refs []object.Ref) ([]release.Standing, error) {
	var targets []Target
	for _, ref := range refs {
		targets = append(targets, Target{Ref: ref, Endpoints: ref.Is("", "Service"), Unlabelled: ref.IsTask()})
	}
	now, err := w.lookOnce(ctx, targets)
	var standings []release.Standing
	for _, j := range now.targets {
		// A Service is late either for its endpoints or for its address, and a reference does not say which.
		if j.Endpoints && j.live != nil && !now.scene.Judge(j.live).Ready {
			j.Result = now.scene.Judge(j.live)
		}
		standings = append(standings, w.standing(j, j.detailWithoutMessage()))
	}
	return standings, err
}

// Lasting lists those of a deployed release's objects that are meant to stay ready.
func Lasting(objects []manifest.Object) (targets []Target) {
	scaled := manifest.ScaledByOthers(objects)
	for _, o := range objects {
		ref := manifest.RefOf(o)
		isKnown := ref.Name != "" // Helm's record does not have the name that a generateName has led to
		if readiness.Waits(o) && !readiness.RunsOnce(o) && !ref.IsCRD() && isKnown {
			replicas, _ := manifest.Replicas(o).(int64)
			hasReplicas := replicas > 0 && !scaled[ref.Key()]
			targets = append(targets, Target{Ref: ref, HasReplicas: hasReplicas, PodLabels: PodLabels(o)})
		}
	}
	return targets
}

// LastingIn is Lasting for a run: without the objects that it has set aside, and with what it knows of the others.
func LastingIn(rendered *bundle.Rendered, aside map[int]bool, unchecked []object.Ref) (targets []Target) {
	wasUnchecked := object.SetOf(unchecked)
	var objects []manifest.Object
	entries := map[object.Key]bundle.Entry{}
	for i, entry := range rendered.Entries {
		if !aside[i] {
			objects = append(objects, entry.Object)
			entries[entry.Ref().Key()] = entry
		}
	}
	for _, target := range Lasting(objects) {
		entry := entries[target.Key()]
		target.Before = entry.Before
		target.HasReplicas = target.HasReplicas && !entry.Idle
		target.WasUnchecked = wasUnchecked[target.Key()]
		targets = append(targets, target)
	}
	return targets
}

// Deployed says how a deployed release's objects stand at this moment, and why. It needs the Mask too.
func (w Waiter) Deployed(ctx context.Context, targets []Target) ([]release.Standing, error) {
	w.Limits.Settle = 0
	now, err := w.lookOnce(ctx, targets)
	w.Mask = newPodMasks(w).forMessages(ctx, now.targets)
	var standings []release.Standing
	for _, j := range now.targets {
		detail := j.Detail
		if causes := trouble.Causes(j.Troubles, w.Mask, 1); len(causes) > 0 {
			detail = causes[0].Message
		}
		standings = append(standings, w.standing(j, detail))
	}
	return standings, err
}

func (w Waiter) standing(j judged, detail string) release.Standing {
	return release.Standing{
		Object:    j.Label(w.Run.Namespace),
		Ready:     j.Ready && !j.Unchecked,
		Unchecked: j.Unchecked,
		Detail:    w.Mask.Line(detail, 300),
	}
}

// detailWithoutMessage gives only the reason of any trouble: a message could hold a secret, and masking needs the whole
// bundle.
func (j judged) detailWithoutMessage() string {
	if len(j.Troubles) == 0 {
		return j.Detail
	}
	first := j.Troubles[0]
	if strings.HasPrefix(first.Message, j.Detail) {
		return first.Reason
	}
	return fmt.Sprintf("%s (%s)", j.Detail, first.Reason)
}

// CannotStart reports whether a Job or a Pod is known to have started no container, and something keeps it from doing
// so.
func (w Waiter) CannotStart(ctx context.Context, task Target) (bool, error) {
	now, err := w.lookOnce(ctx, []Target{task})
	return err == nil && cannotStart(now), err
}

// cannotStart judges a snapshot of one task.
func cannotStart(now snapshot) bool {
	j := now.targets[0]
	canTell := j.IsTask() && j.live != nil && !now.scene.PodsHidden
	return canTell && !j.hasStarted() && len(j.Troubles) > 0
}

// StopUnstarted is CannotStart, and if so deletes the task's pods. Each goes only if it is still as it was seen, so
// that one which has started meanwhile is not cut short. A Job waits ten seconds before it makes another.
// A pod that a kubelet is still at work on counts only if it has been awaited in vain.
func (w Waiter) StopUnstarted(ctx context.Context, task Target, wasAwaited bool) (bool, error) {
	now, err := w.lookOnce(ctx, []Target{task})
	if err != nil || !cannotStart(now) {
		return false, err
	}
	pods := now.targets[0].Pods
	if !wasAwaited && slices.ContainsFunc(pods, readiness.MayBeStarting) {
		return false, nil
	}
	for _, pod := range pods {
		asSeen := meta.DeleteOptions{
			Preconditions: &meta.Preconditions{UID: &pod.UID, ResourceVersion: &pod.ResourceVersion},
		}
		err := w.Cluster.Typed.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, asSeen)
		if apierrors.IsConflict(err) {
			return false, trouble.New(trouble.Transient, "ChangedMeanwhile", "an earlier run's hook may be starting")
		}
		// An account that may delete only the Job does that a moment later.
		if kube.IgnoreNotFound(err) != nil && !apierrors.IsForbidden(err) {
			return false, err
		}
	}
	return true, nil
}
