package wait

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

const (
	logLines     = 25
	logLineWidth = 400
	mostLogs     = 4
	mostLogBytes = 16 << 20
	// logRefresh is how often a running Job's log is read: a Job that gives up or passes its deadline loses its pods.
	logRefresh = 2 * time.Second
)

// logCatcher reads logs while their pods are still there. It keeps one for each container of each object, from whichever pod tells most.
type logCatcher struct {
	cluster *kube.Cluster
	mask    text.Mask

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
}

// wantedLog is a container whose log would help.
type wantedLog struct {
	logKey
	pod     *core.Pod
	status  core.ContainerStatus
	crashed bool
}

func newLogCatcher(cluster *kube.Cluster, mask text.Mask) *logCatcher {
	return &logCatcher{cluster: cluster, mask: mask, caught: map[logKey]*caughtLog{}}
}

func wantedLogs(late []judged, running func(judged) bool) []wantedLog {
	var wanted []wantedLog
	seen := map[logKey]bool{}
	for _, crashed := range []bool{true, false} {
		for _, j := range late {
			for _, pod := range j.Pods {
				for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
					ended := status.State.Terminated
					hasCrashed := ended != nil && (ended.ExitCode != 0 || !status.Ready && !j.IsTask()) || ended == nil && status.LastTerminationState.Terminated != nil
					isStuck := status.State.Running != nil && (j.IsTask() || !status.Ready) && running(j)
					if key := (logKey{j.Ref, status.Name}); !seen[key] && len(wanted) < mostLogs && (crashed && hasCrashed || !crashed && isStuck) {
						seen[key], wanted = true, append(wanted, wantedLog{key, pod, status, crashed})
					}
				}
			}
		}
	}
	return wanted
}

// catch starts reading each log that has something new to say.
func (c *logCatcher) catch(ctx context.Context, late []judged) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, want := range wantedLogs(late, func(j judged) bool { return j.IsTask() }) {
		life := fmt.Sprint(want.pod.UID, want.status.RestartCount, want.status.State.Running != nil)
		entry := c.entry(want.logKey)
		if !want.crashed && entry.asked.IsZero() {
			entry.life, entry.asked = life, time.Now().Add(-logRefresh*3/4) // most hooks are over before the first read
		}
		if !c.forbidden && (want.crashed && entry.life != life || !want.crashed && time.Since(entry.asked) > logRefresh) {
			entry.life, entry.asked = life, time.Now()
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
	for _, want := range wantedLogs(late, func(judged) bool { return true }) {
		readers.Go(func() { c.read(ctx, want) })
	}
	readers.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	var logs []release.Log
	for key, entry := range c.caught {
		if entry.log.Text != "" && slices.ContainsFunc(late, func(j judged) bool { return j.Ref == key.object }) {
			logs = append(logs, entry.log)
		}
	}
	slices.SortFunc(logs, func(a, b release.Log) int { return strings.Compare(a.Object+a.Container, b.Object+b.Container) })
	return logs[:min(len(logs), mostLogs)]
}

func (c *logCatcher) read(ctx context.Context, want wantedLog) {
	ctx, cancel := context.WithTimeout(ctx, collectTimeout)
	defer cancel()
	began := time.Now()
	// A container that is down still has its crash in the current log, and a kubelet often cannot serve the previous one.
	restarted := want.status.State.Running != nil && want.crashed
	for _, previous := range []bool{restarted, !restarted} {
		output, err := c.fetch(ctx, want, previous)
		c.mu.Lock()
		c.forbidden = c.forbidden || apierrors.IsForbidden(err)
		entry := c.entry(want.logKey)
		if output != "" && began.After(entry.read) && (want.crashed || !entry.ofCrash) {
			ended := previous || want.status.State.Waiting != nil
			entry.log = release.Log{Object: "Pod/" + want.pod.Name, Container: want.container, Previous: ended, Text: output}
			entry.read, entry.ofCrash = began, want.crashed
		}
		c.mu.Unlock()
		if output != "" || !want.crashed {
			return
		}
	}
}

func (c *logCatcher) fetch(ctx context.Context, want wantedLog, previous bool) (string, error) {
	options := &core.PodLogOptions{Container: want.container, Previous: previous, TailLines: new(int64(logLines))}
	stream, err := c.cluster.Typed.CoreV1().Pods(want.pod.Namespace).GetLogs(want.pod.Name, options).Stream(ctx)
	if err != nil {
		return "", err
	}
	defer stream.Close()
	raw, err := io.ReadAll(io.LimitReader(stream, mostLogBytes))
	if strings.HasPrefix(string(raw), "unable to retrieve container logs") { // a kubelet says this with status 200
		return "", err
	}
	return text.Tail(c.mask.Apply(string(raw)), logLines, logLineWidth), err
}

func (c *logCatcher) warnings() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.forbidden {
		return []string{"this account may not read logs, so none are shown"}
	}
	return nil
}
