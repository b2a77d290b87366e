package fleet

import (
	"cmp"
	"slices"
	"time"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// TaskKind is the sort of work that a task does.
type TaskKind string

// The kinds of task.
const (
	// Sync gives one member its order. It starts or answers the member's run, and does not wait for that.
	Sync TaskKind = "sync"
	// Look reads the members' journals, and resumes runs whose owner is lost. Recheck does that at a later time, for
	// running members whose reports may never come, and AwaitOnline does it until one of them answers.
	Look        TaskKind = "look"
	Recheck     TaskKind = "recheck"
	AwaitOnline TaskKind = "await online"
	// Watch follows members through the soak between two waves, and Sleep only waits for the end of that.
	Watch TaskKind = "watch"
	Sleep TaskKind = "sleep"
	// Tend renews the owner's lease on the journal, and ends when someone has edited it or it cannot be written.
	// AwaitHome ends when the home answers again.
	Tend      TaskKind = "tend the journal"
	AwaitHome TaskKind = "await the home"
	Announce  TaskKind = "notify"
	// Inspect and Plan are a client's. They say how members stand and what an order would change, and write nothing.
	Inspect TaskKind = "inspect"
	Plan    TaskKind = "plan"
)

// Task is work for one task queue. Values, checks and rules are in it only by their digests, so its size depends on
// nothing but the number of its members.
type Task struct {
	Kind    TaskKind `json:"kind"`
	Queue   string   `json:"queue,omitempty"`
	Fleet   string   `json:"fleet"`
	Release string   `json:"release"`
	Home    Home     `json:"home"`
	// Fence must still be the journal's when a run is started.
	Fence    Fence     `json:"fence"`
	Apply    int64     `json:"apply"`
	Settings string    `json:"settings,omitempty"`
	Members  []Address `json:"members,omitempty"`
	Order    *Order    `json:"order,omitempty"`
	News     *News     `json:"news,omitempty"`
	// Until is the end of a watch or a sleep, or the time of a recheck.
	Until time.Time `json:"until,omitzero"`
	// Execution is the one that has made the task. A reset copies its tasks into another, where they start nothing.
	Execution string `json:"execution,omitempty"`
	// Credentials names those in the embedded engine's folder, by context.
	Credentials map[string]string `json:"credentials,omitempty"`
	// Inputs has the data that a plan needs, since its file may never have been applied.
	Inputs map[string][]byte `json:"inputs,omitempty"`
}

// Fence is a fencing token: it changes with the journal's owner, and with each apply and decision.
type Fence struct {
	Token   string `json:"token"`
	Changes int    `json:"changes"`
}

// Fence is the present one.
func (s *State) Fence() Fence { return Fence{Token: s.Owner.Token, Changes: s.Changes} }

// Address says where to find a member.
type Address struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Context   string `json:"context,omitempty"`
	// Run is the member's newest, as far as the fleet knows. A watch ignores what has happened before Since.
	Run   string    `json:"run,omitempty"`
	Since time.Time `json:"since,omitzero"`
	// HasGoneBad asks an inspection whether a deployed member is ready again.
	HasGoneBad bool `json:"hasGoneBad,omitempty"`
}

// Result is what came of a task, with one entry for each of its members.
type Result struct {
	Found   []Observation  `json:"found,omitempty"`
	Watched []*WatchResult `json:"watched,omitempty"`
	Diff    MemberDiff     `json:"diff,omitzero"`
	// Error is set if the task as a whole was not done.
	Error *release.Cause `json:"error,omitempty"`
}

func (r Result) found(n int) Observation {
	if n < len(r.Found) {
		return r.Found[n]
	}
	incomplete := &release.Cause{Reason: run.ReasonUnreachable, Message: "its worker's answer is incomplete"}
	return Observation{Offline: true, Error: cmp.Or(r.Error, incomplete)}
}

// watched is nil if the member is to be watched again, as when its worker is away and the soak is not over.
func (r Result) watched(n int, task Task, now time.Time) *WatchResult {
	switch {
	case n < len(r.Watched):
		return r.Watched[n]
	case r.Error != nil && !now.Before(task.Until):
		return &WatchResult{Unseen: r.Error}
	default:
		return nil
	}
}

// Actions is what the owner does once it has saved a state.
type Actions struct {
	Start []Task
	// Stop has the places, in the Ready event's list, of the tasks that are no longer wanted.
	Stop []int
	// IsOver is set if the execution has nothing left to do.
	IsOver bool
}

// HomeTask makes a task that is about no member.
func (s Start) HomeTask(kind TaskKind) Task {
	return Task{Kind: kind, Queue: s.Home.TaskQueue, Fleet: s.Fleet, Home: s.Home}
}

// MustFinish reports whether an execution waits for the task before it ends or continues as new.
func (t Task) MustFinish() bool { return t.Kind == Sync || t.Kind == Announce }

func (s *State) newTask(kind TaskKind, members []int) Task {
	task := Task{
		Kind:     kind,
		Queue:    s.Home.TaskQueue,
		Fleet:    s.Name,
		Release:  s.Release,
		Home:     s.Home,
		Fence:    s.Fence(),
		Apply:    s.Generation.Apply,
		Settings: s.Settings,
	}
	for _, i := range members {
		m := &s.Members[i]
		at := Address{Name: m.Name, Namespace: m.Namespace, Context: m.Context, Run: m.Seen.Run}
		at.HasGoneBad = m.hasGoneBad()
		if kind == Watch {
			at.Since = later(s.pass().Began, m.health().Retried)
		}
		task.Queue = m.TaskQueue
		task.Members = append(task.Members, at)
	}
	return task
}

// largestBatch is the most members that one task has.
const largestBatch = 200

// Batches makes tasks for the members, one or more for each of their task queues.
func (s *State) Batches(kind TaskKind, members []int) (tasks []Task) {
	var batches [][]int
	filling := map[string]int{}
	for _, i := range members {
		queue := s.Members[i].TaskQueue
		if n, found := filling[queue]; found && len(batches[n]) < largestBatch {
			batches[n] = append(batches[n], i)
			continue
		}
		filling[queue] = len(batches)
		batches = append(batches, []int{i})
	}
	for _, batch := range batches {
		tasks = append(tasks, s.newTask(kind, batch))
	}
	return tasks
}

// NoWorker is the cause for a task that no worker has taken.
func NoWorker(queue string) *release.Cause {
	return &release.Cause{
		Reason:  run.ReasonUnreachable,
		Message: "no worker answers on the task queue " + queue,
		Hint:    "start one in that cluster: belay worker --task-queue NAME",
	}
}

// StillWaitsFor says why a task that waits for a cluster is not over with this result. It is nil for any other.
func (t Task) StillWaitsFor(result Result) *release.Cause {
	isOnline := func(found Observation) bool { return !found.Offline }
	switch {
	case t.Kind == AwaitHome:
		return result.Error
	case t.Kind == AwaitOnline && !slices.ContainsFunc(result.Found, isOnline):
		return result.found(0).Error
	default:
		return nil
	}
}
