package fleet

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/converge"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// play is a fleet whose members are letters. A member whose letter is in broken pauses, unless it has had a fix named
// good. It runs the fleet's tasks at once, but for those that wait.
type play struct {
	*State
	broken, away string
	// guarded are the members whose clusters require an approval, and refusing are those that take none.
	guarded, refusing string
	now               time.Time
	// live is how each member really stands, and runs counts those that were started.
	live map[string]run.Report
	runs int
	// watches are the tasks that the last step has asked for, and told has the news since it was last read.
	watches []Task
	told    []Occasion
}

func rules(change func(*Rules)) Rules {
	r := Rules{Waves: []Amount{{N: 1}, {N: 50, Percent: true}}, MaxParallel: 2, MaxHeld: 1, MaxUnreachable: 1}
	if change != nil {
		change(&r)
	}
	return r
}

func newPlay(members string, rules Rules) *play {
	p := &play{State: &State{}, live: map[string]run.Report{}, now: time.Unix(1, 0)}
	p.applyFile(fileOf(members, "", rules))
	return p
}

// fileOf is a file in which the named members have another input than the usual one.
func fileOf(members, changed string, rules Rules) Applied {
	applied := Applied{
		ID:   "rollout of " + changed,
		File: File{Name: "shop", Digest: changed, Rules: rules, Notifies: true},
	}
	for _, name := range strings.Split(members, "") {
		target := Target{Name: name, File: "file"}
		if strings.Contains(changed, name) {
			target.File = "changed"
		}
		applied.Targets = append(applied.Targets, target)
	}
	return applied
}

func (p *play) take(events ...Event) { p.State, _ = Next(p.State, p.now, events...) }

// applyFile also looks at the members, as an owner does first.
func (p *play) applyFile(applied Applied) {
	p.take(applied)
	for _, task := range p.Batches(Look, p.everyone()) {
		p.take(p.look(task))
	}
}

func (p *play) names() (all string) {
	for _, m := range p.Members {
		all += m.Name
	}
	return all
}

// again applies a file in which the named members' input has changed.
func (p *play) again(changed string, rules Rules) { p.applyFile(fileOf(p.names(), changed, rules)) }

// loseJournal applies the same file with nothing left of the fleet but its members.
func (p *play) loseJournal() {
	file := fileOf(p.names(), "", p.Rules)
	file.File.AskedAt = p.now.Add(time.Hour)
	p.State = &State{}
	p.applyFile(file)
}

// happens changes a member outside the fleet, which then looks at it.
func (p *play) happens(i int, found Observation) {
	if !found.Offline {
		p.live[p.Members[i].Name] = found.Report
	}
	p.take(Done{Task: p.newTask(Look, []int{i}), Result: Result{Found: []Observation{found}}})
}

func (p *play) look(task Task) Done {
	done := Done{Task: task}
	for _, at := range task.Members {
		done.Result.Found = append(done.Result.Found, Observation{Report: p.live[at.Name]})
	}
	return done
}

var offline = Observation{Offline: true, Error: &release.Cause{Reason: run.ReasonUnreachable}}

func (p *play) sync(order *Order) Observation {
	name := order.Target.Name
	seen := p.live[name]
	action := converge.Goal{Base: order.Target.File, Fixes: order.Fixes, HadBase: order.HadFile}.ActionFor(seen)
	next := run.Report{
		Run:        seen.Run,
		Seq:        seen.Seq + 1,
		Phase:      release.Succeeded,
		Before:     1,
		Generation: order.Generation,
	}
	next.File, next.Fixes = order.Target.File, order.Fixes
	next.Amended = seen.Amended && seen.File == next.File
	outcome := map[converge.Action]Outcome{
		converge.Start: Started, converge.Amend: Amended, converge.FixInPlace: FixedInPlace,
		converge.ReplaceInPlace: ReplacedInPlace,
	}[action]
	isBroken := strings.Contains(p.broken, name) && !slices.Contains(order.Fixes, "good")
	switch decision := order.Decision; {
	case strings.Contains(p.away, name):
		return offline
	case decision != nil && strings.Contains(p.refusing, name):
		return Observation{Outcome: Unchanged, Report: seen, Error: &release.Cause{Message: "approve was refused"}}
	case decision != nil:
		next.File, next.Fixes, outcome = seen.File, seen.Fixes, Unchanged
		next.Skipped = decision.Action == release.ActionSkip
		isBroken = strings.Contains(p.broken, name) && !slices.Contains(seen.Fixes, "good") &&
			(decision.Action == release.ActionRetry || decision.Action == release.ActionApprove)
		if decision.Action == release.ActionAbort {
			next.Phase = release.Aborted
		}
	case order.Goal == GoalRollback:
		next.File, next.Fixes, outcome, isBroken = RollbackFile, nil, RolledBack, false
	case outcome == "":
		return Observation{Outcome: Unchanged, Report: seen}
	case slices.Contains(order.Fixes, "invalid"):
		return Observation{Report: seen, Error: &release.Cause{Message: "a template error"}}
	}
	if outcome == Started || outcome == Amended || outcome == RolledBack {
		p.runs++
		next.Run = fmt.Sprint("run ", p.runs)
	}
	if order.Decision == nil && strings.Contains(p.guarded, name) {
		next.Phase, next.Hold = release.AwaitingApproval, fmt.Sprint("hold ", next.Seq)
		next.Cause, next.ErrorCode = &release.Cause{Reason: run.ReasonApproval}, run.CodeApprovalRequired
		next.IsHeldBack = seen.IsHeldBack || !seen.Phase.Held()
	} else if isBroken {
		next.Phase, next.Hold = release.Paused, fmt.Sprint("hold ", next.Seq)
		next.Cause = &release.Cause{Reason: "Broken"}
	}
	p.live[name] = next
	return Observation{Outcome: outcome, Report: next}
}

// settle plays until nothing more starts, and returns the members of each round of syncs.
func (p *play) settle() string {
	var rounds []string
	var events []Event
	for isFirst := true; isFirst || len(events) > 0; isFirst = false {
		var actions Actions
		p.State, actions = Next(p.State, p.now, append(events, Ready{Owner: Owner{Token: "owner"}})...)
		events, p.watches = nil, nil
		var round string
		for _, task := range actions.Start {
			switch task.Kind {
			case Sync:
				round += task.Order.Target.Name
				events = append(events, Done{task, Result{Found: []Observation{p.sync(task.Order)}}})
			case Look:
				events = append(events, p.look(task))
			case Announce:
				p.told = append(p.told, task.News.Occasion)
				events = append(events, Done{Task: task})
			case Watch:
				p.watches = append(p.watches, task)
			}
		}
		if round != "" {
			rounds = append(rounds, round)
		}
	}
	return strings.Join(rounds, " ")
}

func decision(action release.Action, id string, only ...string) Command {
	command := Command{ID: id, Action: action, FleetAnswer: release.FleetAnswer{Only: only}}
	if action == release.ActionFix {
		command.Input = id
	}
	return command
}

func (p *play) command(action release.Action, id string, only ...string) string {
	p.take(decision(action, id, only...))
	return p.settle()
}

func (p *play) phase() release.Phase { return p.Status(p.now).Phase }

func (p *play) atGate() string {
	if gate := p.Gate(p.now); gate != nil {
		return strings.Join(gate.Members, "")
	}
	return "no gate"
}
