package set

import (
	"cmp"
	"time"

	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/converge"
	"github.com/belay/belay/internal/resource"
	"github.com/belay/belay/internal/resource/resourcefile"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/proposal"
	"github.com/belay/belay/release"
)

// member is one release of the set. During the turns, only its own goroutine has more of it than shown.
type member struct {
	file resourcefile.Release
	// before are all that it depends on, directly or not.
	before []*member
	// keeper has the options of its file alone.
	keeper resource.Keeper

	// fileDigest covers what the files say of it, and nothing that the cluster or a repository does.
	fileDigest string
	input      resource.Input
	// inputErr is why it has no input. That may be an object which an earlier release is to create.
	inputErr error
	found    converge.Found
	need     need
	// adopted is the input with which a revision of Helm's was adopted, if Helm has made another since.
	adopted resource.Memory
	// proposal is its stored one, whatever input that is for, or nil.
	proposal *proposal.Proposal
	// preview is its latest plan, or nil.
	preview *runs.Preview

	// redeploy is set until a run or a proposal has taken the caller's request for the same input again.
	redeploy bool
	// hasNeededRun is set once it has been found without its input, and hadProposal while this command counts on a
	// proposal of it.
	hasNeededRun, hadProposal bool
	// override is the caller's approval, if that is to let its run through a freeze.
	override *run.Command
	// isOutdated is set if a newer command has come first.
	isOutdated bool

	shown release.SetRelease
}

func (m *member) key() resource.Key { return m.file.Key() }

// subject is what a plan for the member would be for.
func (m *member) subject() proposal.Subject {
	subject := proposal.Subject{File: m.fileDigest}
	if m.inputErr == nil {
		subject.Input = m.input.Digest()
	}
	if !m.found.Seen.Phase.Ended() {
		subject.OpenRun = m.found.Seen.Run
	}
	return subject
}

// termsFor goes by what has last been read of the member.
func (s *Set) termsFor(m *member) terms {
	seen := m.found.Seen
	return asking{
		caller:      s.caller,
		options:     s.spec.SetOptions,
		redeploy:    m.redeploy,
		isApproving: s.isApproving,
		subject:     m.subject(),
		stored:      m.proposal,
		heldRunAsks: seen.Phase.Held() && seen.File != "" && m.found.Journal.State.Options.RequireApproval,
	}.terms()
}

// keeperFor lays the terms over the options of the member's file.
func (s *Set) keeperFor(m *member) resource.Keeper {
	keeper, terms := m.keeper, s.termsFor(m)
	spec, options := &keeper.Spec, terms.options
	spec.RequireApproval = spec.RequireApproval || options.RequireApproval
	spec.CreateNamespace = spec.CreateNamespace || options.CreateNamespace
	spec.ContinueOnTimeout = spec.ContinueOnTimeout || options.ContinueOnTimeout
	spec.NoLogs = spec.NoLogs || options.NoLogs
	spec.Supersede = options.Supersede
	spec.Description = cmp.Or(options.Description, spec.Description)
	spec.CIURL, spec.Notify = options.CIURL, options.Notify
	spec.Limits = options.Or(spec.Limits)
	keeper.Hooks = cmp.Or(options.Hooks, keeper.Hooks)
	keeper.By, keeper.Approval, keeper.AskedAt = s.caller, terms.approval, s.askedAtFor(m)
	if terms.approval != nil {
		keeper.By = terms.authors[0]
	}
	return keeper
}

// askedAtFor is when the member's input was asked for, by this machine's clock. An approval brings no new input, so an
// approver's is when the plan was, or else the latest run, over which the plan then asks again.
func (s *Set) askedAtFor(m *member) time.Time {
	if !s.isApproving || m.proposal == nil {
		return s.askedAt
	}
	shared := m.proposal.AskedAt
	if j := m.found.Journal; j != nil && j.LastAskedAt().After(shared) {
		shared = j.LastAskedAt()
	}
	return shared.Add(s.askedAt.Sub(s.runs.Cluster.SharedTime(s.askedAt)).Round(time.Second))
}

// needsApproval reports whether the member may not get a run yet.
func (s *Set) needsApproval(m *member) bool {
	keeper := s.keeperFor(m)
	return keeper.Approval == nil && (keeper.Spec.RequireApproval || m.preview != nil && m.preview.NeedsApproval)
}

// goalFor is what the member's file wants of its release.
func (s *Set) goalFor(m *member) resource.Goal {
	goal := s.keeperFor(m).Goal(m.input)
	goal.Redeploy, goal.Earlier = s.termsFor(m).redeploy, m.adopted
	return goal
}
