package view

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/belay/belay/internal/plan/clusterpolicy"
	"github.com/belay/belay/internal/rules/policy"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Frozen follows belay freeze. flags are those that a command needs in order to reach the same release.
func (s Screen) Frozen(of release.Status, flags string) {
	s.line(bold, "%s is frozen. A run that has not changed anything yet will wait.", of.Release)
	s.verbatimField("To end", s.commandFor("unfreeze", of, flags))
}

// Thawed follows belay unfreeze.
func (s Screen) Thawed(of release.Status, thaw release.Thaw, flags string) {
	if thaw.Lifted == nil {
		s.line(bold, "%s has no freeze of its own.", of.Release)
	} else {
		s.line(bold, "The freeze of %s is lifted.", of.Release)
	}
	switch {
	case len(thaw.Remaining) > 0:
		s.field("Frozen", "in the cluster's policy, "+run.DescribeFreezes(thaw.Remaining))
	case words.IsFrozen(of) && of.ManagedBy != "":
		s.field("Next", "the controller continues the run that is waiting")
	case words.IsFrozen(of):
		s.verbatimField("Next", s.commandFor("retry", of, flags))
	}
}

// Policy says what a valid policy asks for, so that a rule which is valid and not what was meant stands out.
func (s Screen) Policy(file string, p clusterpolicy.Policy, now time.Time) {
	s.line(bold, "%s is a valid policy.", file)
	approval := []string{"not required in any namespace"}
	if in := p.Approval.RequiredIn; len(in) > 0 {
		approval[0] = "required in " + strings.Join(in, ", ")
	}
	if p.Approval.NotBySelf {
		approval = append(approval, "nobody can approve a run that they have started or changed")
	}
	s.field("Approval", approval...)
	var freezes []string
	for _, f := range p.Freezes {
		freezes = append(freezes, f.Name+", in "+strings.Join(f.Namespaces, ", ")+": "+whenNext(f, now))
	}
	if len(freezes) == 0 {
		freezes = []string{"none"}
	}
	s.field("Freezes", freezes...)
	s.field("Reminders", remindersLine(p.Reminders))
	if keep := p.AuditFor(); keep > 0 {
		s.field("Audit", "entries are kept for "+duration.HumanDuration(keep))
	} else {
		s.field("Audit", "no trail is kept")
	}
	s.field("Also", text.Count(len(p.Conventions), "convention")+" and "+text.Count(len(p.Readiness), "readiness rule"))
}

func whenNext(f policy.Freeze, now time.Time) string {
	const layout = "Mon 2006-01-02 15:04 MST"
	window, exists := f.Next(now)
	until := "with no end"
	if !window.Until.IsZero() {
		until = "until " + window.Until.Format(layout)
	}
	switch {
	case !exists:
		return "it is over"
	case window.From.After(now):
		return "next from " + window.From.Format(layout) + " " + until
	default:
		return "in force now, " + until
	}
}

func remindersLine(r *policy.Reminders) string {
	if r == nil {
		return "none"
	}
	line := "after " + duration.HumanDuration(time.Duration(r.After))
	if r.Every == 0 {
		return line + ", once"
	}
	return line + ", and then every " + duration.HumanDuration(time.Duration(r.Every))
}
