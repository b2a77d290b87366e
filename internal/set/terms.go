package set

import (
	"cmp"
	"slices"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/proposal"
	"github.com/belay/belay/release"
)

// asking is a command's request for one release.
type asking struct {
	caller      run.Person
	options     release.SetOptions
	redeploy    bool
	isApproving bool
	subject     proposal.Subject
	// stored is the release's proposal, whatever that is for, or nil.
	stored *proposal.Proposal
	// heldRunAsks is set if a file's run is on hold, and needs an approval for each new plan.
	heldRunAsks bool
}

// terms are those on which a release gets a run.
type terms struct {
	options  release.SetOptions
	redeploy bool
	// authors are those who may not approve it under notBySelf. The first is its starter.
	authors []run.Person
	// approval is set if a person has approved this very input, and isAborted if one has turned it down.
	approval  *bundle.Approval
	isAborted bool
	// isOtherFile is set if what awaits approval, or has it, is not what the caller's files say.
	isOtherFile bool
}

// terms is the one rule for what needs an approval, and whose. Once a release has been proposed, or its run has needed
// an approval, neither a missing flag nor another input gets past that. Only supersede does.
func (a asking) terms() terms {
	t := terms{options: a.options, redeploy: a.redeploy, authors: []run.Person{a.caller}}
	p := a.stored
	stands := p.IsOpen() || p.IsApproved()
	isSameFile := stands && p.File == a.subject.File
	isSameInput := p != nil && p.Input != "" && p.Input == a.subject.Input
	t.isAborted = p.IsAborted() && isSameInput && !a.redeploy
	t.isOtherFile = stands && !isSameFile
	if isSameFile && isSameInput {
		t.approval = p.Approval()
	}
	if a.options.Supersede && !a.options.RequireApproval && t.approval == nil {
		return t
	}

	if isSameFile {
		proposed := p.Options
		proposed.Supersede = proposed.Supersede && p.OpenRun == a.subject.OpenRun // it was to end no later run
		t.options, t.redeploy, t.authors = merge(a.options, proposed), a.redeploy || p.Redeploy, p.Authors
		addsToPlan := whatIsDone(t.options) != whatIsDone(proposed) || t.redeploy != p.Redeploy
		if addsToPlan && t.approval == nil && !slices.Contains(t.authors, a.caller) {
			t.authors = append(slices.Clone(t.authors), a.caller)
		}
	}
	wasAskedFor := stands && (p.Options.RequireApproval || p.IsApproved()) || a.heldRunAsks
	t.options.RequireApproval = t.options.RequireApproval || t.approval == nil && (wasAskedFor || a.isApproving)
	return t
}

// merge prefers the caller's own options.
func merge(own, proposed release.SetOptions) release.SetOptions {
	return release.SetOptions{
		RequireApproval:   own.RequireApproval || proposed.RequireApproval,
		CreateNamespace:   own.CreateNamespace || proposed.CreateNamespace,
		ContinueOnTimeout: own.ContinueOnTimeout || proposed.ContinueOnTimeout,
		NoLogs:            own.NoLogs || proposed.NoLogs,
		Supersede:         own.Supersede || proposed.Supersede,
		Hooks:             cmp.Or(own.Hooks, proposed.Hooks),
		Description:       cmp.Or(own.Description, proposed.Description),
		CIURL:             cmp.Or(own.CIURL, proposed.CIURL),
		Notify:            cmp.Or(own.Notify, proposed.Notify),
		Limits:            own.Or(proposed.Limits),
	}
}

// whatIsDone keeps only the options that an approver must know of.
func whatIsDone(options release.SetOptions) release.SetOptions {
	return release.SetOptions{
		CreateNamespace:   options.CreateNamespace,
		ContinueOnTimeout: options.ContinueOnTimeout,
		Supersede:         options.Supersede,
		Hooks:             options.Hooks,
	}
}
