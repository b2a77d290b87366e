// Package notify tells people of holds and endings, so that nobody has to watch a terminal.
package notify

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

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/plan/conventions"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// timeout is short because a hold is shown only afterwards, and a cancelled pipeline has five seconds in all.
const timeout = 2 * time.Second

// Announcement is a hold or an ending to tell of.
type Announcement struct {
	Cluster *kube.Cluster
	Run     run.Ref
	Status  release.Status
	// Webhook may have no URL. Link leads a person from its message to the run.
	Webhook release.Webhook
	Link    string
	// OnTry gets the result of each try at the webhook.
	OnTry func(context.Context, error)
	// ClusterName is the task queue of the cluster's own workers, or else its address.
	ClusterName string
}

// post leads to the console, if the cluster has one.
func (a Announcement) post(ctx context.Context) error {
	link := cmp.Or(a.Status.ConsoleURL, a.Link)
	if a.Status.Chart == "" { // it has not been planned, and so knows no policy
		briefly, cancel := context.WithTimeout(ctx, timeout/2)
		defer cancel()
		policy, _ := conventions.LoadPolicy(briefly, a.Cluster) // with none, there is no console
		link = cmp.Or(policy.ForRuns().PageURL(run.ReleasePages, a.Run.Namespace, a.Run.Release), link)
	}
	document := struct {
		release.Status
		Link    string `json:"link"`
		Cluster string `json:"cluster"`
	}{a.Status, link, a.ClusterName}
	lines := []string{
		Summary(a.Status),
		"Cluster " + a.ClusterName + ", started by " + a.Status.StartedBy,
		a.Status.Description,
		a.Status.CIURL,
		link,
	}
	lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" })
	hook := webhook{Webhook: a.Webhook, transport: a.Cluster.Caller.Transport(), onTry: a.OnTry}
	return hook.send(ctx, document, strings.Join(lines, "\n"))
}

// Announce emits a Kubernetes Event, and posts to the webhook. It fails if the webhook has not taken the message yet.
func Announce(ctx context.Context, a Announcement) error {
	phase := a.Status.Phase
	kind := core.EventTypeWarning
	if phase == release.Succeeded || phase == release.AwaitingApproval {
		kind = core.EventTypeNormal
	}
	return parallel.Do(
		func() error {
			logs.Dropped(ctx, "emitting an event", Event(ctx, a.Cluster, a.Run, kind, string(phase), Summary(a.Status)))
			return nil
		},
		func() error {
			if a.Webhook.URL == "" {
				return nil
			}
			return a.post(ctx)
		})
}

// Summary is the status in one sentence.
func Summary(s release.Status) string {
	summary := fmt.Sprintf("%s in %s, revision %d: %s", s.Release, s.Namespace, s.Revision, s.Phase)
	if s.Hold != nil {
		summary += " at " + s.Hold.Step
	}
	if s.Cause != nil {
		summary += ": " + release.Cause{Object: s.Cause.Object, Message: s.Cause.Message}.String()
	}
	return text.Line(summary, 1000)
}

// Event emits a Kubernetes Event about the run's journal. kind is Normal or Warning.
func Event(ctx context.Context, cluster *kube.Cluster, ref run.Ref, kind, reason, message string) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	now := meta.Now()
	event := &core.Event{
		ObjectMeta: meta.ObjectMeta{GenerateName: "belay." + ref.Release + "-"},
		InvolvedObject: core.ObjectReference{
			APIVersion: "v1",
			Kind:       "Secret",
			Namespace:  ref.Namespace,
			Name:       journal.Name(ref.Release, ref.Revision),
			UID:        types.UID(ref.JournalUID),
		},
		Type:           kind,
		Reason:         reason,
		Message:        message,
		Source:         core.EventSource{Component: "belay"},
		FirstTimestamp: now,
		LastTimestamp:  now,
		Count:          1,
	}
	_, err := cluster.Typed.CoreV1().Events(ref.Namespace).Create(ctx, event, meta.CreateOptions{})
	return err
}
