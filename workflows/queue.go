package workflows

import (
	"slices"

	"github.com/belay/belay/internal/rules/run"
)

// stage is how far a command has got.
type stage int

const (
	// arrived is still to be judged.
	arrived stage = iota
	// admitted waits for the step in flight to stop, and inProgress is being carried out. At most one command is in
	// either stage.
	admitted
	inProgress
	// journaling has its answer, which its sender gets once the journal has it.
	journaling
	// answered has left the queue.
	answered
)

// entry is a command, and in time the answer to it.
type entry struct {
	run.Command
	stage   stage
	refusal error
}

// commandQueue holds each command from its arrival until its answer, in the order of arrival.
type commandQueue struct {
	entries []*entry
	// signals counts those that have come from people, to tell each from the others.
	signals int
}

// add returns the command's entry. A command that is delivered twice while it is in the queue gets the same one.
func (q *commandQueue) add(command run.Command) *entry {
	for _, waiting := range q.entries {
		if command.ID != "" && waiting.ID == command.ID {
			return waiting
		}
	}
	added := &entry{Command: command}
	q.entries = append(q.entries, added)
	return added
}

func (q *commandQueue) addAll(commands []run.Command) {
	for _, command := range commands {
		q.add(command)
	}
}

// first is the oldest entry in one of the stages, or nil.
func (q *commandQueue) first(stages ...stage) *entry {
	for _, waiting := range q.entries {
		if slices.Contains(stages, waiting.stage) {
			return waiting
		}
	}
	return nil
}

func (q *commandQueue) has(stage stage) bool { return q.first(stage) != nil }

func (q *commandQueue) isEmpty() bool { return len(q.entries) == 0 }

// answer takes the entry out of the queue, and lets its sender know. refusal is nil if it was carried out.
func (q *commandQueue) answer(e *entry, refusal error) {
	e.stage = answered
	e.refusal = refusal
	q.entries = slices.DeleteFunc(q.entries, func(waiting *entry) bool { return waiting == e })
}
