package wait

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/readiness"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

const (
	// Of linesRead, the evidence has the last logLines and the first errors.
	linesRead    = 2000
	logLines     = 25
	logLineWidth = 400
	mostLogs     = 4
	mostLogBytes = 16 << 20
	// logRefresh is how often a running Job's log is read: a Job that gives up or passes its deadline loses its pods.
	logRefresh = 2 * time.Second
)

// logCatcher reads logs while their pods are still there. It keeps one for each container of each object, from
// whichever pod tells most.
type logCatcher struct {
	cluster *kube.Cluster
	masks   *podMasks

	mu        sync.Mutex
	caught    map[logKey]*caughtLog
	forbidden bool
}

type logKey struct {
	object    object.Ref
	container string
}

type caughtLog struct {
	log release.Log
	// life names the pod, restart and state that were last asked for.
	life string
	// asked and read order the requests, so that a slow answer does not replace a later one.
	asked, read time.Time
	ofCrash     bool
	// unreachable is set if the last request for it has had no answer from the kubelet.
	unreachable bool
}

// wantedLog is a container whose log would help.
type wantedLog struct {
	logKey
	pod     *core.Pod
	status  core.ContainerStatus
	crashed bool
}

func newLogCatcher(cluster *kube.Cluster, masks *podMasks) *logCatcher {
	return &logCatcher{cluster: cluster, masks: masks, caught: map[logKey]*caughtLog{}}
}

// wantedLogs picks a few containers: first those that have crashed, and then those that run without getting done.
// Of those, it takes a workload's only if atTheEnd is set, since unlike a task's they stay to be read later.
func wantedLogs(late []judged, atTheEnd bool) []wantedLog {
	var crashed, running []wantedLog
	for _, j := range late {
		for _, pod := range j.Pods {
			for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
				want := wantedLog{logKey: logKey{j.Ref, status.Name}, pod: pod, status: status}
				switch {
				case readiness.WasStoppedWithPod(pod, status.Name):
				case hasCrashed(status, pod.Spec.RestartPolicy != core.RestartPolicyAlways) && !j.Ready:
					want.crashed = true
					crashed = append(crashed, want)
				case status.State.Running != nil && (j.IsTask() || atTheEnd && !status.Ready):
					running = append(running, want)
				case j.Ready: // a hook whose log the chart asks for
					running = append(running, want)
				}
			}
		}
	}
	var wanted []wantedLog
	seen := map[logKey]bool{}
	for _, want := range slices.Concat(crashed, running) {
		if !seen[want.logKey] && len(wanted) < mostLogs {
			seen[want.logKey] = true
			wanted = append(wanted, want)
		}
	}
	return wanted
}

func hasCrashed(status core.ContainerStatus, ofTask bool) bool {
	ended := status.State.Terminated
	if ended == nil {
		return status.LastTerminationState.Terminated != nil
	}
	meantToKeepRunning := !ofTask && !status.Ready
	return ended.ExitCode != 0 || meantToKeepRunning
}

// catch starts reading each log that has something new to say.
func (c *logCatcher) catch(ctx context.Context, late []judged) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, want := range wantedLogs(late, false) {
		life := fmt.Sprint(want.pod.UID, want.status.RestartCount, want.status.State.Running != nil)
		entry := c.entry(want.logKey)
		if !want.crashed && entry.asked.IsZero() {
			entry.life = life
			entry.asked = time.Now().Add(-logRefresh * 3 / 4) // most hooks are over before the first read
		}
		due := time.Since(entry.asked) > logRefresh
		if want.crashed {
			due = entry.life != life
		}
		if due && !c.forbidden {
			entry.life = life
			entry.asked = time.Now()
			go c.read(ctx, want)
		}
	}
}

func (c *logCatcher) entry(key logKey) *caughtLog {
	if c.caught[key] == nil {
		c.caught[key] = &caughtLog{}
	}
	return c.caught[key]
}

// finish reads once more, and returns the best that is known for the late objects.
func (c *logCatcher) finish(ctx context.Context, late []judged) []release.Log {
	var readers sync.WaitGroup
	for _, want := range wantedLogs(late, true) {
		readers.Go(func() { c.read(ctx, want) })
	}
	readers.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	var found []release.Log
	for key, entry := range c.caught {
		isLate := slices.ContainsFunc(late, func(j judged) bool { return j.Ref == key.object })
		if isLate && entry.log.Text != "" {
			found = append(found, entry.log)
		}
	}
	slices.SortFunc(found, func(a, b release.Log) int {
		return cmp.Compare(a.Object+a.Container, b.Object+b.Container)
	})
	return found[:min(len(found), mostLogs)]
}

// read tries the log that is likeliest to tell, and for a crash then the other one. A container that is down still has
// its crash in the current log, and a kubelet often cannot serve the previous one.
func (c *logCatcher) read(ctx context.Context, want wantedLog) {
	ctx, cancel := context.WithTimeout(ctx, collectTimeout)
	defer cancel()
	began := time.Now()
	previous := want.crashed && want.status.State.Running != nil
	output, err := c.fetch(ctx, want, previous)
	if output == "" && want.crashed && !apierrors.IsForbidden(err) {
		previous = !previous
		output, err = c.fetch(ctx, want, previous)
	}
	logs.Dropped(ctx, "reading a container's log", err)
	complete := true
	if output != "" { // the Secrets are read second, so that they have all that the log can have
		var mask text.Mask
		mask, complete = c.masks.read(ctx, want.pod)
		output = text.Excerpt(mask.Apply(output), logLines, logLineWidth)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if apierrors.IsForbidden(err) {
		c.forbidden = true
	}
	entry := c.entry(want.logKey)
	entry.unreachable = errors.Is(err, context.DeadlineExceeded) || apierrors.IsInternalError(err)
	tellsLess := entry.ofCrash && !want.crashed
	if output == "" || !began.After(entry.read) || tellsLess {
		return
	}
	entry.read = began
	entry.ofCrash = want.crashed
	entry.log = release.Log{
		Object:    "Pod/" + want.pod.Name,
		Container: want.container,
		Previous:  previous || want.status.State.Waiting != nil,
		Text:      output,
	}
	if !complete {
		entry.log.Restricted = &release.Restriction{Namespace: want.pod.Namespace, Pod: want.pod.Name}
	}
}

func (c *logCatcher) fetch(ctx context.Context, want wantedLog, previous bool) (string, error) {
	options := &core.PodLogOptions{Container: want.container, Previous: previous, TailLines: new(int64(linesRead))}
	stream, err := c.cluster.Typed.CoreV1().Pods(want.pod.Namespace).GetLogs(want.pod.Name, options).Stream(ctx)
	if err != nil {
		return "", err
	}
	defer stream.Close()
	raw, err := io.ReadAll(io.LimitReader(stream, mostLogBytes))
	if isKubeletsExcuse(raw) {
		return "", err
	}
	return string(raw), err
}

// isKubeletsExcuse recognises what a kubelet sends in place of a log, with status 200.
func isKubeletsExcuse(log []byte) bool {
	return bytes.HasPrefix(log, []byte("unable to retrieve container logs"))
}

func (c *logCatcher) warnings() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.forbidden {
		return []string{"this account may not read logs, so none are shown"}
	}
	for _, entry := range c.caught {
		if entry.unreachable && entry.log.Text == "" {
			return []string{"the API server could not get a log from the pod's node, so it is missing here"}
		}
	}
	return nil
}
