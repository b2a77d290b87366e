package fleet

import (
	"slices"
	"time"
)

const (
	// A running member that reports to this Temporal is looked at only in case its owner is lost. One in another
	// Temporal reports nothing here.
	recheckAfter          = 15 * time.Second
	recheckElsewhereAfter = 2 * time.Second
	// mostAtOnce keeps the tasks of one step within one of Temporal's messages. The others follow with the next event.
	mostAtOnce = 200
)

// mostInFlight keeps a fleet's tasks, with up to 1,000 syncs, within the 2,000 activities that a workflow may have.
var mostInFlight = map[TaskKind]int{Look: 100, Recheck: 100, AwaitOnline: 400, Watch: 350}

// planning works out which tasks a state calls for, beside those in flight.
type planning struct {
	*transition
	inFlight []Task
}

func (p *planning) plan() {
	p.stopOutdated()
	p.syncMembers()
	phase, _ := p.Phase(p.now)
	if !phase.Ended() {
		p.lookAtMembers()
		p.watchMembers()
	}
	if phase.Moving() && !p.isRunning(func(task Task) bool { return task.Kind == Tend }) {
		p.start(p.newTask(Tend, nil))
	}
	for _, news := range p.Outbox {
		if news.Failure == "" &&
			!p.isRunning(func(task Task) bool { return task.Kind == Announce && task.News.Key == news.Key }) {
			task := p.newTask(Announce, nil)
			task.News = &news
			p.start(task)
		}
	}
	p.actions.IsOver = phase.Ended() && !p.isRunning(Task.MustFinish)
}

func (p *planning) start(task Task) {
	p.actions.Start = append(p.actions.Start, task)
	p.inFlight = append(p.inFlight, task)
}

func (p *planning) isRunning(match func(Task) bool) bool {
	return slices.ContainsFunc(p.inFlight, match)
}

// stopOutdated stops the waiting that no longer serves the fleet.
func (p *planning) stopOutdated() {
	phase, _ := p.Phase(p.now)
	_, watchUntil := p.toWatch()
	isAnyMoving := len(p.where((*Member).isMoving)) > 0
	var kept []Task
	for n, task := range p.inFlight {
		isOutdated := map[TaskKind]bool{
			Tend: !phase.Moving(), Watch: !task.Until.Equal(watchUntil), Recheck: !isAnyMoving,
		}[task.Kind]
		if isOutdated || task.Apply != p.Generation.Apply && !task.MustFinish() {
			p.actions.Stop = append(p.actions.Stop, n)
		} else {
			kept = append(kept, task)
		}
	}
	p.inFlight = kept
}

// busyWith names the members that the tasks of one kind have, and counts those tasks.
func (p *planning) busyWith(kind TaskKind) (members map[string]bool, tasks int) {
	members = map[string]bool{}
	for _, task := range p.inFlight {
		if task.Kind != kind {
			continue
		}
		tasks++
		for _, at := range task.Members {
			members[at.Name] = true
		}
	}
	return members, tasks
}

// recoverLostSyncs follows a takeover. The journal has each sync before it starts, so any member that an earlier owner
// may have started is marked there.
func (p *planning) recoverLostSyncs() {
	syncing, _ := p.busyWith(Sync)
	for i := range p.Members {
		if m := &p.Members[i]; m.Syncing && !syncing[m.Name] {
			m.Syncing = false
			m.Stale = true
		}
	}
}

// syncMembers starts the orders that people have asked for, and then those of the wave.
func (p *planning) syncMembers() {
	if p.Mode == Superseded {
		return
	}
	syncing, _ := p.busyWith(Sync) // which has those of an earlier file too
	busy := p.where(func(m *Member) bool { return m.Offline == nil && (m.Syncing || m.isMoving()) })
	room := p.Rules.MaxParallel - len(busy)
	toSync := p.where((*Member).goesOutOfTurn)
	if p.waveMayStart(p.now) {
		p.pass().WatchUntil = time.Time{}
		toSync = append(toSync, p.DueInWave()...)
	}
	for _, i := range toSync {
		m := &p.Members[i]
		// A pause must not wait for room behind the very run that it is to stop.
		hasRoom := room > 0 || m.Decision != nil && m.isMoving()
		if hasRoom && !syncing[m.Name] && len(p.actions.Start) < mostAtOnce {
			p.start(p.OrderFor(Sync, i))
			m.Syncing = true
			room--
		}
	}
}

func (p *planning) lookAtMembers() {
	p.startBatches(Look, time.Time{}, p.where(func(m *Member) bool { return m.Stale }))
	p.startBatches(AwaitOnline, time.Time{}, p.where(func(m *Member) bool {
		return m.Offline != nil && !m.Stale && !m.Syncing && (m.Goal != GoalNone || m.Decision != nil)
	}))
	moving := p.where(func(m *Member) bool { return m.isMoving() && m.Offline == nil })
	at := p.now.Add(recheckAfter)
	if len(p.among(moving, func(m *Member) bool { return m.Seen.Elsewhere })) > 0 {
		at = p.now.Add(recheckElsewhereAfter)
	}
	if !p.isRunning(func(task Task) bool { return task.Kind == Recheck && !task.Until.After(at) }) {
		p.startBatches(Recheck, at, moving)
	}
}

func (p *planning) watchMembers() {
	members, until := p.toWatch()
	p.startBatches(Watch, until, members)
	end := p.soakEnd(p.now)
	if !end.IsZero() && !p.isRunning(func(task Task) bool { return task.Kind == Sleep && !task.Until.After(end) }) {
		sleep := p.newTask(Sleep, nil)
		sleep.Until = end
		p.start(sleep)
	}
}

// startBatches starts tasks for those of the members that none of that kind has, as far as there is room.
func (p *planning) startBatches(kind TaskKind, until time.Time, members []int) {
	busy, running := p.busyWith(kind)
	tasks := p.Batches(kind, p.among(members, func(m *Member) bool { return !busy[m.Name] }))
	for _, task := range tasks[:min(len(tasks), max(mostInFlight[kind]-running, 0))] {
		task.Until = until
		p.start(task)
	}
}
