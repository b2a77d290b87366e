package run

import "github.com/belay/belay/release"

// Ref identifies a run and what it keeps in the cluster. It is all that most functions need to know of the run.
type Ref struct {
	ID        string
	Operation release.Operation
	Release   string
	Namespace string
	Revision  int
	// JournalUID pins the run to one journal.
	JournalUID string
	// BaseUID identifies the record that the run started from. It is empty for a first install.
	BaseUID string
	// RecordUID identifies the record that the run writes to. It is empty until the step "record" is done.
	RecordUID string
}

// Ref is the reference to the run.
func (s State) Ref() Ref {
	return Ref{
		ID:         s.ID,
		Operation:  s.Operation,
		Release:    s.Release,
		Namespace:  s.Namespace,
		Revision:   s.Revision,
		JournalUID: s.Lease.JournalUID,
		BaseUID:    s.BaseUID,
		RecordUID:  s.RecordUID,
	}
}

// Owner is what a writer shows to the journal, to prove that it still speaks for the run.
type Owner struct {
	Epoch     int
	Execution string
	Moves     int
	// CarriedOut has the IDs of the commands that took effect.
	CarriedOut []string
}

// Owner is the proof of whoever has this state.
func (s State) Owner() Owner {
	owner := Owner{Epoch: s.Lease.Epoch, Execution: s.Lease.Execution, Moves: s.Moves}
	for _, decision := range s.Decisions {
		if decision.ID != "" && decision.Refused == "" {
			owner.CarriedOut = append(owner.CarriedOut, decision.ID)
		}
	}
	return owner
}
