package workflows

import (
	"slices"

	"github.com/belay/belay/internal/rules/run"
)

// stage is how far a command has got.
type stage int

const (
	// waiting is still to be judged.
	waiting stage = iota
	// admitted waits for the step in flight to stop, and inProgress is being carried out. At most one command is in
	// either stage, and those behind it wait.
	admitted
	inProgress
	// journaling has its answer, which its sender gets once the journal has it.
	journaling
	// answered has left the inbox.
	answered
)

// entry is a command, and in time the answer to it.
type entry struct {
	run.Command
	stage stage
	// isJournaled is set if the journal's inbox has the command too.
	isJournaled bool
	refusal     error
}

// inbox is the execution's copy of the journal's inbox, with the signals and updates that have come since. It keeps
// each command from its arrival until its answer, in the order of arrival.
type inbox struct {
	entries []*entry
	// signals counts those that have come from people, to give each an ID.
	signals int
}

// add returns the command's entry. A command that is delivered twice while it waits gets the same one.
func (in *inbox) add(command run.Command) *entry {
	for _, known := range in.entries {
		if known.ID == command.ID {
			return known
		}
	}
	added := &entry{Command: command}
	in.entries = append(in.entries, added)
	return added
}

// addJournaled adds the commands that a write to the journal has brought back.
func (in *inbox) addJournaled(commands ...run.Command) {
	for _, command := range commands {
		in.add(command).isJournaled = true
	}
}

// first is the oldest entry in one of the stages, or nil.
func (in *inbox) first(stages ...stage) *entry {
	for _, known := range in.entries {
		if slices.Contains(stages, known.stage) {
			return known
		}
	}
	return nil
}

func (in *inbox) has(stages ...stage) bool { return in.first(stages...) != nil }

func (in *inbox) isEmpty() bool { return len(in.entries) == 0 }

// answer takes the entry out of the inbox, and lets its sender know. refusal is nil if it was carried out.
func (in *inbox) answer(e *entry, refusal error) {
	e.stage = answered
	e.refusal = refusal
	in.entries = slices.DeleteFunc(in.entries, func(known *entry) bool { return known == e })
}
