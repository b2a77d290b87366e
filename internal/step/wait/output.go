package wait

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	core "k8s.io/api/core/v1"

	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

const (
	outputEvery = time.Second
	// Of a container's first mostOutputBytes, the last outputLines are passed on each time.
	mostOutputBytes = 1 << 20
	outputLines     = 200
	outputLineWidth = 400
)

// outputReader passes a task's log on while it runs. It reads the whole log each time, so that a secret is never masked
// in halves, and a worker that takes over numbers the lines alike.
type outputReader struct {
	Waiter
	masks     *podMasks
	lastAsked time.Time

	// reading guards the rest, which are by a container's life: the lines passed on, and whether there will be no more.
	reading sync.Mutex
	passed  map[string]int
	isOver  map[string]bool
}

func newOutputReader(w Waiter, masks *podMasks) *outputReader {
	return &outputReader{
		Waiter: w, masks: masks, passed: map[string]int{}, isOver: map[string]bool{}, lastAsked: time.Now(),
	}
}

// catchUp reads in the background, if it is time to.
func (r *outputReader) catchUp(ctx context.Context, targets []judged) {
	if r.OnOutput == nil || time.Since(r.lastAsked) < outputEvery || !r.reading.TryLock() {
		return
	}
	r.lastAsked = time.Now()
	go func() {
		defer r.reading.Unlock()
		r.readAll(ctx, targets)
	}()
}

// finish passes the last lines on.
func (r *outputReader) finish(ctx context.Context, targets []judged) {
	if r.OnOutput == nil {
		return
	}
	r.reading.Lock()
	defer r.reading.Unlock()
	r.readAll(ctx, targets)
}

func (r *outputReader) readAll(ctx context.Context, targets []judged) {
	ctx, cancel := context.WithTimeout(ctx, collectTimeout)
	defer cancel()
	for _, j := range targets {
		for _, pod := range j.Pods[:min(len(j.Pods), mostLogs)] {
			for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
				logs.Dropped(ctx, "reading a hook's log", r.read(ctx, pod, status))
			}
		}
	}
}

func (r *outputReader) read(ctx context.Context, pod *core.Pod, status core.ContainerStatus) error {
	life := fmt.Sprint(pod.UID, status.Name, status.RestartCount)
	if status.State.Waiting != nil || r.isOver[life] {
		return nil
	}
	options := &core.PodLogOptions{Container: status.Name, LimitBytes: new(int64(mostOutputBytes))}
	raw, err := r.Cluster.Typed.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).DoRaw(ctx)
	if err != nil || len(raw) == 0 || isKubeletsExcuse(raw) {
		return err
	}
	mask, complete := r.masks.read(ctx, pod)
	if !complete { // whoever follows the run would see it, whatever their own rights
		return nil
	}
	hasEnded := status.State.Terminated != nil
	isCut := len(raw) >= mostOutputBytes
	r.isOver[life] = hasEnded || isCut
	lines := strings.Split(mask.Apply(string(raw)), "\n")
	if unfinished := len(lines) - 1; lines[unfinished] == "" || !hasEnded || isCut {
		lines = lines[:unfinished]
	}
	if isCut {
		lines = append(lines, "(the rest is not shown, since the log is over 1 MiB)")
	}
	if len(lines) <= r.passed[life] {
		return nil
	}
	r.passed[life] = len(lines)
	output := release.Output{Pod: pod.Name, Container: status.Name, Restarts: status.RestartCount}
	output.Before = max(0, len(lines)-outputLines)
	for _, line := range lines[output.Before:] {
		output.Lines = append(output.Lines, text.Cap(line, outputLineWidth))
	}
	r.OnOutput(ctx, output)
	return nil
}
