package runs

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/google/uuid"
	enums "go.temporal.io/api/enums/v1"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/newrun"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

// StartRequest is a run to start.
type StartRequest struct {
	Spec release.Spec
	// Input is nil for a rollback and an uninstall.
	Input *bundle.Input
	// Membership is set by a fleet or a BelayRelease, and Amends for a run that continues one which has ended.
	Membership *run.Membership
	Amends     *run.Amendment
	// StillWanted, if set, is asked once the release is locked. If it fails, the run is not started.
	StillWanted func(context.Context) error
	// WithIdleKeys has a plan name the keys of the input's newest fix that change nothing.
	WithIdleKeys bool
	// AskedAt is when the caller began with it, by this machine's clock. Zero means now.
	AskedAt time.Time
	// By is who starts it, and Confirmed is set if a cluster has confirmed that name. If it is empty, the cluster is
	// asked.
	By        string
	Confirmed bool
}

// undoes reports whether the run is a rollback or an uninstall, which end an open run that is in their way.
func (r StartRequest) undoes() bool {
	return r.Spec.Operation == release.Rollback || r.Spec.Operation == release.Uninstall
}

// endsLostRun reports whether the run ends an open one whose owner is lost.
func (r StartRequest) endsLostRun() bool { return r.undoes() || r.Spec.Supersede }

// starting is one Start in progress.
type starting struct {
	Controller
	request StartRequest
	opening newrun.Request
	index   journal.RevisionIndex
	conn    *connection.Conn
	// newEngine, if set, waits for an engine that is starting in an empty home.
	newEngine func() (*connection.Conn, error)
}

// Start opens the run's journal, which locks the release, uploads its input, and starts its workflow.
func (c Controller) Start(ctx context.Context, request StartRequest) (*Run, error) {
	request.AskedAt = cmp.Or(request.AskedAt, time.Now())
	s := &starting{Controller: c, request: request}
	if err := s.gather(ctx); err != nil {
		return nil, err
	}
	s.opening.AskedAt = s.Cluster.SharedTime(request.AskedAt)
	return s.awaitTurn(ctx)
}

// try starts the run if the release is free, or can be made so.
func (s *starting) try(ctx context.Context) (*Run, error) {
	if r, err := s.skipIfUnchanged(ctx); r != nil || err != nil {
		return r, err
	}
	if !s.mayLockFirst() {
		if err := s.awaitEngine(ctx); err != nil {
			return nil, err
		}
	}
	if s.request.Spec.PostRenderer != "" && s.conn != nil && s.conn.EngineDir == "" {
		return nil, newrun.ErrPostRenderer
	}
	if s.request.Spec.Hold != "" {
		if rollback, err := s.endNamedHold(ctx); rollback != nil || err != nil {
			return rollback, err
		}
	}
	r, err := s.open(ctx)
	busy, isBusy := errors.AsType[journal.BusyError](err)
	if !isBusy {
		return r, err
	}
	if err := s.awaitEngine(ctx); err != nil {
		return nil, err
	}
	rollback, err := s.endOpenRun(ctx, busy.Journal)
	if rollback != nil || err != nil && !s.lostRaceFor(ctx, busy.Journal, err) {
		return rollback, err
	}
	if err := s.listRevisions(ctx); err != nil {
		return nil, err
	}
	if r, err := s.skipIfUnchanged(ctx); r != nil || err != nil {
		return r, err
	}
	r, err = s.open(ctx)
	if busy, isBusy := errors.AsType[journal.BusyError](err); isBusy {
		return nil, &OpenRunError{busy.Journal.Status(s.Cluster.Now())}
	}
	return r, err
}

// gather does all at once that changes nothing.
// It starts an engine only in an empty home, where that has no run to resume.
func (s *starting) gather(ctx context.Context) error {
	request := s.request
	s.opening = newrun.Request{
		ID:         uuid.NewString(),
		Spec:       request.Spec,
		By:         request.By,
		Confirmed:  request.Confirmed,
		Membership: request.Membership,
		Amends:     request.Amends,
		Account:    s.Account,
		Via:        s.Via,
	}
	checkUnmanaged := s.beginManagedCheck(ctx, request.Spec)
	err := parallel.Do(
		func() error { return s.listRevisions(ctx) },
		func() error {
			s.Cluster.IdentifyBriefly(ctx) // for the workflow's ID and the stored credentials
			return nil
		},
		func() (err error) {
			switch {
			case !s.Temporal.WouldStartEngine():
				s.conn, err = s.connect(ctx)
			case s.Temporal.HasNoData() && !request.Spec.SkipUnchanged:
				s.newEngine = parallel.Begin(func() (*connection.Conn, error) { return s.connect(ctx) })
			}
			return err
		},
		func() (err error) {
			if request.Input != nil {
				s.opening.Input, err = bundle.Pack(request.Input)
			}
			return err
		},
		func() error {
			if request.By == "" {
				s.opening.By, s.opening.Confirmed = s.Whoami(ctx)
			}
			return nil
		})
	if err != nil {
		return err
	}
	return checkUnmanaged(s.index)
}

func (s *starting) listRevisions(ctx context.Context) (err error) {
	s.index, err = journal.ListRevisions(ctx, s.Cluster, s.request.Spec.Namespace, s.request.Spec.Release)
	return err
}

// mayLockFirst reports whether the release can be locked, and its input uploaded, while a new engine starts. That is so
// only if withdrawing the run undoes all of it, should the engine fail.
func (s *starting) mayLockFirst() bool {
	head, _ := s.index.LastJournal()
	isInTheWay := head.Revision > s.index.LastRecord().Revision || head.Revision > 0 && !head.Phase.Ended()
	mayCreateNamespace := s.request.Spec.CreateNamespace && !s.index.LastRecord().Exists()
	return s.newEngine != nil && s.request.Spec.Hold == "" && !isInTheWay && !mayCreateNamespace
}

// awaitEngine starts the embedded engine if need be, unless the run is bound to be refused: the engine would resume the
// open run, which nobody has asked for.
func (s *starting) awaitEngine(ctx context.Context) (err error) {
	switch {
	case s.conn != nil:
		return nil
	case s.newEngine != nil:
		s.conn, err = s.newEngine()
		return err
	case !s.request.endsLostRun():
		if lost := s.runWithLostOwner(ctx); lost != nil {
			return &OpenRunError{s.StatusOf(lost)}
		}
	}
	s.conn, err = s.connect(ctx)
	return err
}

// runWithLostOwner is the journal of the release's open run if its owner is lost, or nil.
func (s *starting) runWithLostOwner(ctx context.Context) *journal.Journal {
	if head, _ := s.index.LastJournal(); !head.Phase.Moving() {
		return nil
	}
	open, _ := s.index.ReadCurrent(ctx, s.Cluster, s.request.Spec.Namespace) // opening reports a bad journal
	if open == nil || !s.StatusOf(open).OwnerLost {
		return nil
	}
	return open
}

func (s *starting) open(ctx context.Context) (*Run, error) {
	var r *Run
	opening := s.opening
	opening.Begin = func(ctx context.Context, opened *journal.Journal) error {
		if err := s.awaitEngine(ctx); err != nil {
			return err
		}
		if stillWanted := s.request.StillWanted; stillWanted != nil {
			if err := stillWanted(ctx); err != nil {
				return err
			}
		}
		r = s.runOf(opened)
		r.startedHere = true
		var start run.StartOptions
		if opened.State.Lease.Epoch == 0 {
			start.Opened = &opened.State
		}
		// The journal has just decided who runs, so a workflow that still has the ID belongs to a run that has ended.
		return r.startExecution(ctx, s.conn, enums.WORKFLOW_ID_CONFLICT_POLICY_TERMINATE_EXISTING, start)
	}
	opened, err := newrun.Open(ctx, s.Cluster, s.index, opening)
	if err != nil {
		return nil, err
	}
	return cmp.Or(r, s.runOf(opened)), nil
}
