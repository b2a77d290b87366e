package fleet

import (
	"time"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// Event is something that happens to a fleet. An event that is applied twice has its effect once, because a write to
// the journal can succeed and lose its reply.
type Event interface {
	applyTo(s *transition)
}

// transition is a state on its way through one call of Next.
type transition struct {
	*State
	now     time.Time
	actions Actions
	members map[string]*Member
}

// Next says what the events make of a state, and what is to be done once that has been saved. It changes neither.
// Only the event Ready leads to actions, so anyone may apply the others, and the owner alone starts work.
func Next(state *State, now time.Time, events ...Event) (*State, Actions) {
	t := &transition{State: state.clone(), now: now}
	for _, event := range events {
		event.applyTo(t)
	}
	t.advance(now)
	if phase, _ := t.Phase(now); phase != t.LastPhase {
		t.LastPhase = phase
		t.UpdatedAt = now
	}
	return t.State, t.actions
}

// member returns nil for one that a later file has removed or moved.
func (t *transition) member(name, namespace string) *Member {
	if t.members == nil {
		t.members = t.byName()
	}
	if m := t.members[name]; m != nil && m.Namespace == namespace {
		return m
	}
	return nil
}

// Applied is a file that a person has applied.
type Applied struct {
	// ID is that of the rollout, if the file begins a new one.
	ID      string            `json:"id"`
	File    File              `json:"file"`
	Targets []Target          `json:"targets"`
	Inputs  map[string][]byte `json:"inputs"`
}

func (e Applied) applyTo(t *transition) {
	t.apply(e, t.now)
	t.members = nil
}

// Identified has the IDs of clusters that did not answer when the file was applied, by context.
type Identified map[string]Cluster

func (e Identified) applyTo(t *transition) {
	//workflowcheck:ignore
	for context, found := range e { // the order does not matter
		if known, has := t.Clusters[context]; has && !known.ID.IsKnown() && known.Is(found) {
			known.ID = found.ID
			t.Clusters[context] = known
		}
	}
}

func (c Command) applyTo(t *transition) {
	t.advance(t.now)
	t.decide(c, t.now)
}

// Recorded is a decision that only continues record, such as one that was refused.
type Recorded release.Decision

func (e Recorded) applyTo(t *transition) { t.record(release.Decision(e)) }

// Reported is a member's own report. Reports can come late, or twice.
type Reported run.Report

func (e Reported) applyTo(t *transition) {
	report := run.Report(e)
	if m := t.member(report.Member, report.Namespace); m != nil && isNewer(report, m.Seen) {
		m.Offline = nil
		t.updateMember(m, report)
	}
}

// Done is a task that has ended.
type Done struct {
	Task   Task   `json:"task"`
	Result Result `json:"result"`
}

func (e Done) applyTo(t *transition) {
	if e.Task.Kind == Announce {
		t.finishAnnouncement(*e.Task.News, e.Result.Error)
	}
	for n, at := range e.Task.Members {
		m := t.member(at.Name, at.Namespace)
		switch {
		case m == nil, e.Task.Apply != t.Generation.Apply: // the apply since then has every member looked at again
		case e.Task.Kind == Watch:
			t.finishWatch(m, at, e.Task.Until, e.Result.watched(n, e.Task, t.now))
		case e.Task.Kind == Sync:
			t.finishSync(m, e.Task, e.Result.found(n))
		case !m.Syncing && m.Seen.Run == at.Run: // otherwise the fleet has newer news than this look
			t.observe(m, e.Result.found(n))
		default:
			m.Stale = false
		}
	}
}

// Reread says that the journal has changed, and so calls for a step even if nothing else has happened.
type Reread struct{}

func (Reread) applyTo(*transition) {}

// Abandoned says that the owner is gone, and so nobody will learn what came of the syncs that it had started.
type Abandoned struct{}

func (Abandoned) applyTo(t *transition) { (&planning{transition: t}).recoverLostSyncs() }

// Ready is the owner asking what to do. It ends each batch of the owner's events.
type Ready struct {
	Owner Owner
	// InFlight has the tasks that the owner is running.
	InFlight []Task
	// IsDraining is set if the execution is about to continue as new, and wants no more tasks.
	IsDraining bool
}

func (e Ready) applyTo(t *transition) {
	p := &planning{transition: t, inFlight: e.InFlight}
	if t.Owner != e.Owner {
		t.Owner = e.Owner
		for _, i := range t.where((*Member).isMoving) { // they have reported to the owner before this one
			t.Members[i].Stale = true
		}
	}
	p.recoverLostSyncs()
	t.advance(t.now)
	t.queueNews(t.now)
	if !e.IsDraining {
		p.plan()
	}
}
