package fleet

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// This file alone knows the states that earlier releases have stored. Format 2 only added fields to format 1.

// earlierState is what those formats have in other places than the present one. They are flat.
type earlierState struct {
	File
	Shared     earlierInput `json:"shared"`
	By         string
	Unverified bool
	Rollout    struct {
		ID, By     string
		Unverified bool
		At         time.Time
	}
	Earlier    []release.FleetRollout
	Generation run.Generation
	Inputs     map[string][]byte
	Access     map[string]Cluster
	Members    []earlierMember
	Fixes      []struct {
		Fix
		earlierInput
	}
	Passes    []Pass
	Decisions []release.Decision
	UpdatedAt time.Time
	Announced []string
	// Paused says by whom. Fresh is set for provisional waves, and Surveyed once the members have been looked at.
	Paused                                            string
	Interrupted, Aborted, Superseded, Fresh, Surveyed bool
}

// earlierInput has its data, or only the digest of that, or the values of a signal.
type earlierInput struct {
	Digest string
	Data   []byte
	Values release.Values
}

type earlierMember struct {
	Member
	Own                  earlierInput `json:"own"`
	Tried                string
	Had, Again, Visiting bool
	Ask                  *run.Command
}

// migrate reads a state of format 1 or 2. It has no owner afterwards, so an earlier release's execution stops.
func migrate(plain []byte) (*State, error) {
	var old earlierState
	// The outer Shared and Own take the keys that the embedded fields have with another type.
	if err := json.Unmarshal(plain, &old); err != nil || len(old.Members) == 0 || len(old.Passes) == 0 {
		return nil, cmp.Or(err, ErrNotAState)
	}
	s := &State{Format: Format, File: old.File, Earlier: old.Earlier, Generation: old.Generation, Inputs: old.Inputs}
	keep := func(input earlierInput) string {
		s.KeepInput(input.Digest, input.Data)
		return input.Digest
	}
	s.Shared = keep(old.Shared)
	s.Clusters = old.Access
	s.AppliedBy = run.Person{Name: old.By, Confirmed: !old.Unverified}
	s.AskedAt = old.Rollout.At
	s.Notifies = true
	s.Generation.Apply = max(s.Generation.Apply, 1)
	if first := old.Members[0]; s.Home.Namespace == "" {
		s.Home = Home{
			FleetHome: release.FleetHome{
				Context:   first.Context,
				TaskQueue: first.TaskQueue,
				Namespace: first.Namespace,
			},
			CreateNamespace: first.CreateNamespace,
		}
	}
	s.Rollout = old.rollout()
	for _, stored := range old.Fixes {
		fix := stored.Fix
		fix.Input = keep(stored.earlierInput)
		fix.Answer.Values = stored.Values
		s.Fixes = append(s.Fixes, fix)
	}
	for _, stored := range old.Members {
		m := stored.member()
		m.Own = keep(stored.Own)
		m.Stale = !old.Surveyed || m.Syncing
		s.judgeInput(&m, run.Report{})
		if m.Health.Bad != nil || m.Health.Skipped {
			s.recordFailure(s.failureOf(&m, m.Seen))
		}
		s.Members = append(s.Members, m)
	}
	if pass := s.pass(); pass.WatchUntil.IsZero() && !pass.SoakUntil.IsZero() { // the first release's soak only waited
		s.ResumeSoak(pass.SoakUntil.Add(-s.Rules.Soak))
	}
	s.LastPhase, _ = s.Phase(s.UpdatedAt)
	s.keepSettings()
	return s, nil
}

func (old earlierState) rollout() Rollout {
	rollout := Rollout{
		RolloutID: cmp.Or(old.Rollout.ID, "migrated"),
		StartedBy: run.Person{Name: cmp.Or(old.Rollout.By, old.By), Confirmed: !old.Rollout.Unverified},
		StartedAt: old.Rollout.At,
		Passes:    old.Passes,
		Decisions: old.Decisions,
		Announced: old.Announced,
		UpdatedAt: old.UpdatedAt,
	}
	switch {
	case old.Superseded:
		rollout.Mode = Superseded
	case old.Aborted:
		rollout.Mode = Aborted
	case old.Paused != "" && old.Interrupted:
		rollout.Mode, rollout.PausedBy = Interrupted, old.Paused
	case old.Paused != "":
		rollout.Mode, rollout.PausedBy = Paused, old.Paused
	}
	for i := range rollout.Passes {
		rollout.Passes[i].IsRollback = i > 0 && rollout.Passes[i].Fix == ""
	}
	rollout.Passes[0].IsProvisional = old.Fresh
	return rollout
}

func (old earlierMember) member() Member {
	m := old.Member
	m.Seen = MigrateReport(m.Seen)
	m.Decision = old.Ask
	m.RetryAsked = old.Again
	m.Syncing = old.Visiting
	m.HadFile = old.Had || m.hasThisFile() && (m.Seen.Phase.Held() || m.Seen.Phase == release.Aborted)
	if !old.Visiting {
		m.Sent = old.Tried
	}
	return m
}

// ResumeSoak puts a fleet that an earlier release has left between two waves into a soak that began at that time.
func (s *State) ResumeSoak(began time.Time) {
	pass := s.pass()
	if s.Rules.Soak == 0 || pass.Wave == 0 {
		return
	}
	if hasStarted := len(s.DueInWave()) < len(s.membersUpTo(pass.Wave))-len(s.membersUpTo(pass.Wave-1)); !hasStarted {
		pass.Began = cmp.Or(pass.Began, began)
		s.beginSoak(began)
	}
}

// MigrateReport fills in what those releases' reports only imply.
func MigrateReport(report run.Report) run.Report {
	report.Skipped = report.Skipped || strings.Contains(report.Shortfall, "left out")
	if report.Cause != nil && report.ErrorCode == "" {
		report.ErrorCode = map[string]run.ErrorCode{
			run.ReasonPaused: run.CodePaused, run.ReasonUnreachable: run.CodeOutage,
		}[report.Cause.Reason]
	}
	return report
}

// WentBad is an Event in such a release's history: a member went bad in the soak between two waves.
type WentBad struct {
	Member Address
	Cause  release.Cause
}

func (e WentBad) applyTo(t *transition) {
	if m := t.member(e.Member.Name, e.Member.Namespace); m != nil {
		m.Health = Health{Run: e.Member.Run, Bad: &e.Cause}
		t.recordFailure(t.failureOf(m, m.Seen))
	}
}

// Recovered is an Event in such a release's history: a fix was found in the journal of a member.
type Recovered struct {
	Member Address
	Seen   run.Report
	Fix    Fix
	Data   []byte
}

func (e Recovered) applyTo(t *transition) {
	t.KeepInput(e.Fix.Input, e.Data)
	m := t.member(e.Member.Name, e.Member.Namespace)
	if m == nil || e.Seen.File != m.File || e.Seen.Phase == release.Refused ||
		!slices.Contains(e.Seen.Fixes, e.Fix.ID) {
		return
	}
	m.addFix(e.Fix.ID)
	if t.fixIndex(e.Fix.ID) >= 0 {
		return
	}
	t.Fixes = append(t.Fixes, e.Fix)
	for i := range t.Members {
		if e.Fix.Everyone {
			t.Members[i].addFix(e.Fix.ID)
		}
	}
	t.keepSettings()
}
