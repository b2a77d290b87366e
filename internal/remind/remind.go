// Package remind sends reminders about runs that have been on hold for a long time, and about runs whose process has
// died. It reads only what runs, fleets and belay apply have stored in the cluster, so it needs none of their
// processes.
//
//	waits.go     finding what is waiting (with runs.go, fleets.go and plans.go)
//	message.go   the text of a reminder
//	ledger.go    which reminders have been sent
package remind

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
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
	// mostFailures ends those tries until the next reminder is due, since a job's webhook may be gone for good.
	mostFailures = 3
	// atOnce is how many reminders are noted and then sent together. A kill can lose no more than those.
	atOnce = 20
	// longestUnseen is how long the mark of a wait is kept while some Secrets cannot be read.
	longestUnseen = 7 * 24 * time.Hour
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

	// fleetWebhooks are by the digest of the input that has each.
	fleetWebhooks *lru.Cache[string, release.Webhook]
}

// Run works until ctx ends.
func (r Reminder) Run(ctx context.Context) {
	r.fleetWebhooks, _ = lru.New[string, release.Webhook](1000) // it fails only for a size below one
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

// sweep sends all that are due, and forgets the waits that are over.
func (r Reminder) sweep(ctx context.Context, rules policy.Rules) error {
	found, findErr := r.find(ctx, rules)
	ledger, err := r.Sent.read(ctx)
	if err != nil {
		return errors.Join(findErr, err)
	}
	now := r.Cluster.Now()
	isWaiting := map[string]bool{}
	var due []reminder
	for _, m := range r.remindersOf(found) {
		isWaiting[m.key()] = true
		if !m.isSilenced && ledger.marks[m.key()].isDue(*rules.Reminders, m.since, now) {
			due = append(due, m)
		}
	}
	maps.DeleteFunc(ledger.marks, func(key string, last mark) bool {
		return !isWaiting[key] && (findErr == nil || now.Sub(last.At) > longestUnseen)
	})
	errs := []error{findErr}
	for batch := range slices.Chunk(due, atOnce) {
		for _, m := range batch { // first, so that a restart repeats none
			ledger.marks[m.key()] = ledger.marks[m.key()].sentAt(now)
		}
		if err := ledger.write(ctx); err != nil {
			return errors.Join(append(errs, err)...)
		}
		errs = append(errs, r.sendAll(ctx, batch, rules, ledger))
	}
	return errors.Join(append(errs, ledger.write(ctx))...)
}

// sendAll notes in the ledger what has come of each.
func (r Reminder) sendAll(ctx context.Context, batch []reminder, rules policy.Rules, ledger *page) error {
	failures := make([]error, len(batch))
	err := parallel.Each(batch, func(i int, m reminder) error {
		failures[i] = r.send(ctx, m, rules)
		return failures[i]
	})
	for i, m := range batch {
		ledger.marks[m.key()] = ledger.marks[m.key()].after(failures[i])
	}
	return err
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

func (r Reminder) send(ctx context.Context, m reminder, rules policy.Rules) error {
	found, err := m.look()
	if err != nil || found == nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, deliveryTimeout)
	defer cancel()
	message := m.message(r.Cluster, rules.ForRuns(), *found, r.Cluster.Now())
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
