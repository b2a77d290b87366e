// Package notify emits an Event and posts to a webhook when a run goes on hold or ends.
package notify

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/plan/clusterpolicy"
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
	// Policy is the run's, and Queue is the task queue of the cluster's own workers, if it has one.
	Policy run.Policy
	Queue  string
}

// post leads to the console, if the cluster has one.
func (a Announcement) post(ctx context.Context) error {
	if a.Status.Chart == "" && a.Policy == (run.Policy{}) { // it may have stopped before it read the policy
		briefly, cancel := context.WithTimeout(ctx, timeout/2)
		defer cancel()
		policy, _ := clusterpolicy.Load(briefly, a.Cluster) // with none, there is no console
		a.Policy = policy.ForRuns()
	}
	link := cmp.Or(a.Policy.PageURL(run.ReleasePages, a.Run.Namespace, a.Run.Release), a.Link)
	origin := OriginIn(a.Cluster, a.Policy, a.Queue, link)
	document := struct {
		release.Status
		Origin
	}{a.Status, origin}
	lines := slices.Insert(origin.Lines(a.Status.StartedBy, a.Status.Description, a.Status.CIURL), 0, Summary(a.Status))
	hook := webhook{Webhook: a.Webhook, transport: a.Cluster.Caller.Transport(), onTry: a.OnTry}
	return hook.send(ctx, Message{Document: document, Lines: lines, Link: link})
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
	return EventAbout(ctx, cluster, JournalOf(ref), kind, reason, message)
}

// JournalOf refers to the run's journal.
func JournalOf(ref run.Ref) core.ObjectReference {
	secret := SecretNamed(ref.Namespace, journal.Name(ref.Release, ref.Revision))
	secret.UID = types.UID(ref.JournalUID)
	return secret
}

// SecretNamed refers to a Secret.
func SecretNamed(namespace, name string) core.ObjectReference {
	return core.ObjectReference{APIVersion: "v1", Kind: "Secret", Namespace: namespace, Name: name}
}

// EventAbout is Event for any object.
func EventAbout(
	ctx context.Context, cluster *kube.Cluster, about core.ObjectReference, kind, reason, message string,
) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	now := meta.Now()
	event := &core.Event{
		ObjectMeta:     meta.ObjectMeta{GenerateName: about.Name + "-"},
		InvolvedObject: about,
		Type:           kind,
		Reason:         reason,
		Message:        message,
		Source:         core.EventSource{Component: "belay"},
		FirstTimestamp: now,
		LastTimestamp:  now,
		Count:          1,
	}
	_, err := cluster.Typed.CoreV1().Events(about.Namespace).Create(ctx, event, meta.CreateOptions{})
	return err
}
