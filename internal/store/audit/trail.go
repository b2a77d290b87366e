package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiwait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/retry"
	"github.com/belay/belay/release"
)

// mostConflicts is how often a write may lose to another before it fails.
const mostConflicts = 30

var errExpired = errors.New("the segment has just expired")

// Trail is the audit trail of one release.
type Trail struct {
	Cluster            *kube.Cluster
	Namespace, Release string
	// Keep is how long an entry stays. If it is zero, the cluster has no trail, and no method sends a request.
	Keep time.Duration
}

// Append adds the entries that the trail lacks.
func (t Trail) Append(ctx context.Context, entries ...release.AuditEntry) error {
	if t.Keep == 0 {
		return nil
	}
	lostRace := func(err error) bool {
		return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || errors.Is(err, errExpired)
	}
	err := retry.OnError(apiwait.Backoff{Steps: mostConflicts, Duration: 10 * time.Millisecond, Jitter: 3}, lostRace,
		func() error { return kube.RepeatIfUnanswered(func() error { return t.appendOnce(ctx, entries) }) })
	if err != nil {
		return fmt.Errorf("writing the audit trail of %s: %w", t.Release, err)
	}
	return nil
}

func (t Trail) appendOnce(ctx context.Context, entries []release.AuditEntry) error {
	open, err := t.openSegments(ctx)
	if err != nil {
		return err
	}
	known := map[string]bool{}
	for _, s := range open {
		for _, entry := range s.entries {
			known[entry.ID] = true
		}
	}
	entries = slices.DeleteFunc(slices.Clone(entries), func(entry release.AuditEntry) bool { return known[entry.ID] })
	for len(entries) > 0 {
		next := newSegment(t.Release)
		if len(open) > 0 {
			next, open = open[0], open[1:]
		}
		entries = next.fill(entries)
		if err := t.write(ctx, next); err != nil {
			return err
		}
	}
	return nil
}

// openSegments leaves alone one that cannot be read, which the history reports.
func (t Trail) openSegments(ctx context.Context) (open []segment, _ error) {
	selector := fmt.Sprintf("owner=%s,name=%s,%s!=true", Owner, t.Release, fullLabel)
	secrets, err := t.Cluster.ListSecrets(ctx, t.Namespace, selector)
	for _, secret := range secrets {
		if entries, err := Decode(&secret); err == nil {
			open = append(open, segment{secret: &secret, entries: entries})
		}
	}
	return open, err
}

func (t Trail) write(ctx context.Context, s segment) error {
	err := s.encode()
	switch secrets := t.Cluster.Secrets(t.Namespace); {
	case err != nil:
	case s.secret.UID == "":
		_, err = secrets.Create(ctx, s.secret, meta.CreateOptions{})
	default:
		_, err = secrets.Update(ctx, s.secret, meta.UpdateOptions{})
		if apierrors.IsNotFound(err) {
			return errExpired
		}
	}
	return err
}

// Expire removes the entries that are older than Keep. It does so for the whole namespace, since nobody writes to the
// trail of a release that was uninstalled.
func (t Trail) Expire(ctx context.Context) error {
	cutoff := t.Cluster.Now().Add(-t.Keep)
	if t.Keep == 0 || cutoff.Unix() <= 0 {
		return nil
	}
	selector := fmt.Sprintf("owner=%s,%s<%d", Owner, oldestLabel, cutoff.Unix())
	secrets, err := t.Cluster.ListSecrets(ctx, t.Namespace, selector)
	if err != nil {
		return err
	}
	return parallel.Each(secrets, func(_ int, secret core.Secret) error {
		entries, err := Decode(&secret)
		if err != nil {
			return err
		}
		entries = slices.DeleteFunc(entries, func(entry release.AuditEntry) bool { return entry.At.Before(cutoff) })
		if len(entries) > 0 {
			return t.write(ctx, segment{secret: &secret, entries: entries})
		}
		unchanged := meta.DeleteOptions{Preconditions: &meta.Preconditions{ResourceVersion: &secret.ResourceVersion}}
		return kube.IgnoreNotFound(t.Cluster.Secrets(t.Namespace).Delete(ctx, secret.Name, unchanged))
	})
}

// Selector matches the segments that may have entries from that time on, which may be zero.
func Selector(since time.Time) string {
	if since.Unix() <= 0 {
		return "owner=" + Owner
	}
	return fmt.Sprintf("owner=%s,%s>%d", Owner, newestLabel, since.Unix()-1)
}
