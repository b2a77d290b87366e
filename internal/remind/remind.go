// Package remind tells people again of what waits for them: a hold that nobody answers, and a run whose process has
// died. It reads what runs, fleets and sets have left in the cluster, so it needs none of their processes.
//
//	waits.go     what is waiting, among runs.go, fleets.go and plans.go
//	message.go   what people are told of it
//	ledger.go    what they have been told
package remind

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	core "k8s.io/api/core/v1"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/plan/clusterpolicy"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/policy"
	"github.com/belay/belay/internal/step/notify"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

const (
	// policyEvery is how often the policy is read while it asks for no reminders, or cannot be read.
	policyEvery = 10 * time.Second
	// deliveryTimeout bounds the tries at one webhook, and retryAfter is the wait before the next ones.
	deliveryTimeout = 15 * time.Second
	retryAfter      = time.Minute
)

// Reminder sends the reminders that the cluster's policy asks for.
type Reminder struct {
	// Cluster needs the rights to read Secrets and workloads, and to create Events.
	Cluster *kube.Cluster
	// Namespaces are its scope. None means all.
	Namespaces []string
	// Webhook gets every reminder, beside the webhook of the run itself. It may have no URL.
	Webhook release.Webhook
	Sent    Ledger
	// OnFailure is called for each failure, which is logged too.
	OnFailure func()
}

// Run works until ctx ends.
func (r Reminder) Run(ctx context.Context) {
	for {
		wait := policyEvery
		current, err := clusterpolicy.Load(ctx, r.Sent.Cluster)
		if current.Reminders != nil {
			wait = current.Reminders.LookEvery()
			err = r.sweep(ctx, current.Rules)
		}
		if err != nil && ctx.Err() == nil {
			logs.From(ctx).Warn("Reminders have failed", logs.Error(ctx, err))
			r.OnFailure()
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}

// reminder is one wait, for one of those who are told of it.
type reminder struct {
	wait
	// to has no URL for the Kubernetes Event.
	to release.Webhook
}

func (m reminder) key() string { return fmt.Sprintf("%.20s", manifest.Digest(m.id, m.to.URL)) }

// sweep notes reminders before it sends them, so that a restart repeats none.
func (r Reminder) sweep(ctx context.Context, rules policy.Rules) error {
	found, findErr := r.find(ctx, rules)
	known, err := r.Sent.read(ctx)
	if err != nil {
		return errors.Join(findErr, err)
	}
	now := r.Cluster.Now()
	marks := map[string]mark{}
	if findErr != nil { // what could not be seen may still be waiting
		maps.Copy(marks, known.marks)
	}
	var due []reminder
	for _, m := range r.remindersOf(found) {
		last, wasMarked := known.marks[m.key()]
		if !m.isSilenced && last.isDue(*rules.Reminders, m.since, now) {
			due = append(due, m)
			marks[m.key()] = mark{At: now}
		} else if wasMarked {
			marks[m.key()] = last
		}
	}
	if err := known.write(ctx, marks); err != nil {
		return errors.Join(findErr, err)
	}

	failures := make([]error, len(due))
	_ = parallel.Each(due, func(i int, m reminder) error { // the errors are in failures
		failures[i] = r.send(ctx, m, rules, now)
		return nil
	})
	marks = maps.Clone(marks)
	for i, m := range due {
		// A webhook that was cut off by a stop may have taken the message.
		marks[m.key()] = mark{At: now, HasFailed: failures[i] != nil && ctx.Err() == nil}
	}
	return errors.Join(findErr, errors.Join(failures...), known.write(ctx, marks))
}

func (r Reminder) remindersOf(waits []wait) (all []reminder) {
	for _, w := range waits {
		all = append(all, reminder{wait: w})
		if r.Webhook.URL != "" && r.Webhook.URL != w.webhook.URL {
			all = append(all, reminder{w, r.Webhook})
		}
		if w.webhook.URL != "" {
			all = append(all, reminder{w, w.webhook})
		}
	}
	return all
}

func (r Reminder) send(ctx context.Context, m reminder, rules policy.Rules, now time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, deliveryTimeout)
	defer cancel()
	message := m.message(r.Cluster, rules.ForRuns(), m.look(), now)
	var err error
	if m.to.URL == "" {
		logs.From(ctx).Info("Reminder", "namespace", m.about.Namespace, "message", message.Lines[0])
		err = notify.EventAbout(ctx, r.Cluster, m.about, core.EventTypeWarning, "Reminder", message.Lines[0])
	} else {
		err = notify.Post(ctx, r.Cluster.Caller.Transport(), m.to, message)
	}
	if err != nil {
		return fmt.Errorf("reminding people of %s in %s: %w", m.about.Name, m.about.Namespace, err)
	}
	return nil
}
