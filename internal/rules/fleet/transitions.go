package fleet

// Mode says whether a fleet may start more members.
type Mode int

// The modes.
const (
	Active Mode = iota
	// Paused is a person's pause, which outlasts a new apply.
	Paused
	// Interrupted is the pause of a cancelled pipeline, which the next apply ends.
	Interrupted
	Aborted
	// Superseded means that a member has had a newer order, from another machine.
	Superseded
)

// Knowledge says how much a fleet knows of its members. Nothing starts until they are Observed.
type Knowledge int

// The degrees of knowledge.
const (
	// Unobserved means that the members' journals are still to be read.
	Unobserved Knowledge = iota
	// Rebuilding also means that earlier fixes may be unknown, and must be recovered from those journals.
	Rebuilding
	Observed
)

// Goal is where a member, or the fleet as a whole, is to end up.
type Goal string

// The goals.
const (
	// GoalInput is the file's input, with the fixes on top.
	GoalInput    Goal = ""
	GoalRollback Goal = "rollback"
	// GoalNone leaves a member as it is.
	GoalNone Goal = "none"
)

// SyncState says whether the fleet is acting on a member just now. A sync only starts or answers the member's run, and
// does not wait for it.
type SyncState int

// The states of a member's sync.
const (
	Idle SyncState = iota
	// Queued means that a person has asked for another try, which waits for no wave.
	Queued
	Syncing
	SyncingThenQueued
)

// event is something that happens to a fleet or to a member.
type event int

const (
	// To a fleet.
	personPaused event = iota
	pipelineCancelled
	resumed
	aborted
	overtaken
	revivedByRollback
	membersObserved
	executionEnded
	stateLost

	// To a member.
	rollbackAsked
	retryAsked
	leftOut
	takenIn
	passedOver
	inputSent
	decisionSent
	syncEnded
)

type transition[S comparable] struct {
	from S
	on   event
	to   S
}

// transitions moves the stored states of a fleet and its members. An event with no row changes nothing.
// Member.State and State.Phase, which the waves and people go by, are worked out from these.
var transitions = struct {
	mode      []transition[Mode]
	knowledge []transition[Knowledge]
	goal      []transition[Goal]
	sync      []transition[SyncState]
}{
	mode: []transition[Mode]{
		{Active, personPaused, Paused},
		{Active, pipelineCancelled, Interrupted},
		{Active, aborted, Aborted},
		{Paused, resumed, Active},
		{Paused, aborted, Aborted},
		{Interrupted, personPaused, Paused},
		{Interrupted, resumed, Active},
		{Interrupted, aborted, Aborted},
		{Aborted, revivedByRollback, Active},
		{Active, overtaken, Superseded},
		{Paused, overtaken, Superseded},
		{Interrupted, overtaken, Superseded},
		{Aborted, overtaken, Superseded},
	},
	knowledge: []transition[Knowledge]{
		{Unobserved, membersObserved, Observed},
		{Unobserved, stateLost, Rebuilding},
		{Rebuilding, membersObserved, Observed},
		{Observed, executionEnded, Unobserved},
		{Observed, stateLost, Rebuilding},
	},
	goal: []transition[Goal]{
		{GoalInput, rollbackAsked, GoalRollback},
		{GoalInput, leftOut, GoalNone},
		{GoalInput, passedOver, GoalNone},
		{GoalRollback, leftOut, GoalNone},
		{GoalRollback, passedOver, GoalNone},
		{GoalNone, rollbackAsked, GoalRollback},
		{GoalNone, retryAsked, GoalInput},
		{GoalNone, takenIn, GoalInput},
	},
	sync: []transition[SyncState]{
		{Idle, retryAsked, Queued},
		{Idle, inputSent, Syncing},
		{Idle, decisionSent, Syncing},
		{Queued, inputSent, Syncing},
		{Queued, decisionSent, SyncingThenQueued},
		{Queued, rollbackAsked, Idle},
		{Queued, leftOut, Idle},
		{Syncing, retryAsked, SyncingThenQueued},
		{Syncing, syncEnded, Idle},
		{SyncingThenQueued, syncEnded, Queued},
		{SyncingThenQueued, rollbackAsked, Syncing},
		{SyncingThenQueued, leftOut, Syncing},
	},
}

func next[S comparable](table []transition[S], from S, on event) S {
	for _, row := range table {
		if row.from == from && row.on == on {
			return row.to
		}
	}
	return from
}

func (s *State) on(e event) {
	s.Mode = next(transitions.mode, s.Mode, e)
	s.Knowledge = next(transitions.knowledge, s.Knowledge, e)
	if !s.isPaused() {
		s.PausedBy = ""
	}
}

func (m *Member) on(e event) {
	m.Goal = next(transitions.goal, m.Goal, e)
	m.Sync = next(transitions.sync, m.Sync, e)
}

func (s *State) isPaused() bool { return s.Mode == Paused || s.Mode == Interrupted }

// IsCalledOff reports whether the rollout was ended before its time.
func (s *State) IsCalledOff() bool { return s.Mode == Aborted || s.Mode == Superseded }

// InFlight reports whether a sync is under way.
func (s SyncState) InFlight() bool { return s == Syncing || s == SyncingThenQueued }

func (s SyncState) isQueued() bool { return s == Queued || s == SyncingThenQueued }
