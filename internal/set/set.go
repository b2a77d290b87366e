// Package set deploys the releases of some BelayRelease files, with the caller's credentials and in the order of their
// dependencies. Each release is judged and converged as the controller does it, by package resource.
//
// A set has no state of its own. Each release's journal says how it stands, and its proposal says what was approved. So
// a command can be killed at any instant, and the same command continues on any machine.
//
//	survey.go     reading each release's input, journal and proposal (and charts.go)
//	need.go       what a release needs, as one value
//	terms.go      whether it needs an approval, and whose
//	plan.go       one plan for all, which counts on what earlier releases will create
//	apply.go      the order of turns; wait.go waits for people
//	turn.go       one release's turn (and unchanged.go)
//	propose.go    storing a plan for its approval; announce.go tells people of it, and answer.go takes their answer
//	status.go     what the caller is told
package set

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/converge"
	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/internal/resource"
	"github.com/belay/belay/internal/resource/resourcefile"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/proposal"
	"github.com/belay/belay/release"
)

// Set is one command on some files. Call one of its methods, once.
type Set struct {
	runs      runs.Controller
	spec      release.SetSpec
	files     *resourcefile.Files
	reader    resource.Reader
	charts    *charts
	proposals proposal.Store
	// stored are the members' proposals as of the latest survey, also those that do not count.
	stored []*proposal.Proposal
	// members are in an order in which each follows those that it depends on.
	members []*member

	// isPlanned is set for as long as the members' previews are current.
	isPlanned bool

	askedAt time.Time
	caller  run.Person
	// isApproving is set for a command that deploys only what has been approved. While leavesToJob is set, it gives a
	// command that waits for the approval the first chance.
	isApproving bool
	leavesToJob atomic.Bool

	// mu guards what follows, and each member's shown.
	mu       sync.Mutex
	each     func(release.SetStatus)
	proposed *release.Proposal
	warnings []string
}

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
	// hasNeededRun is set once it has been found without its input, and hadProposal while this command counts
	// on a proposal of it.
	hasNeededRun, hadProposal bool
	// isOutdated is set if a newer command has come first.
	isOutdated bool

	shown release.SetRelease
}

// New reads the files. It sends no request. An error is bad input.
func New(controller runs.Controller, loader source.Loader, spec release.SetSpec) (*Set, error) {
	askedAt := time.Now()
	if err := validate(spec); err != nil {
		return nil, trouble.Bad("%v", err)
	}
	files, err := resourcefile.Read(spec.Paths, loader.Stdin, spec.Namespace)
	if err != nil {
		return nil, trouble.Bad("%v", err)
	}
	spec.Concurrency = cmp.Or(spec.Concurrency, release.DefaultConcurrency)
	s := &Set{
		runs:      controller,
		spec:      spec,
		reader:    resource.Reader{Cluster: controller.Cluster, Beside: files.Beside},
		proposals: proposal.Store{Cluster: controller.Cluster},
		askedAt:   askedAt,
		each:      func(release.SetStatus) {},
	}
	s.files = files
	s.charts = &charts{reader: s.reader, loader: loader, options: spec.Fetch}
	for _, file := range files.Releases {
		s.add(file)
	}
	return s, s.markForRedeploy()
}

func validate(spec release.SetSpec) error {
	switch {
	case len(spec.Paths) == 0:
		return errors.New("name the files or folders that have the BelayReleases")
	case spec.Concurrency < 0 || spec.LockTimeout < 0 || spec.DecisionTimeout < 0:
		return errors.New("the concurrency and the timeouts cannot be negative")
	case !slices.Contains([]release.HookChoice{"", release.KeepHooks, release.RerunHooks}, spec.Hooks):
		return fmt.Errorf("%.40q is not a choice for changed hooks: use keep or rerun", spec.Hooks)
	}
	return spec.Validate()
}

func (s *Set) add(file resourcefile.Release) {
	m := &member{file: file, shown: release.SetRelease{
		Release: file.Name, Namespace: file.Namespace, File: file.Place(), Phase: release.Pending,
	}}
	m.keeper, _ = resource.NewKeeper(file.BelayRelease, s.runs, run.Person{}) // the file has been checked
	isBefore := map[*member]bool{}
	for _, earlier := range s.members {
		if slices.Contains(resource.Dependencies(file.BelayRelease), earlier.key()) {
			m.shown.DependsOn = append(m.shown.DependsOn, earlier.key().String())
			for _, dependency := range append([]*member{earlier}, earlier.before...) {
				isBefore[dependency] = true
			}
		}
	}
	m.before = s.where(func(earlier *member) bool { return isBefore[earlier] })
	if file.Spec.Suspend {
		m.shown.Phase = release.Suspended
	}
	s.members = append(s.members, m)
}

func (s *Set) markForRedeploy() error {
	for _, name := range s.spec.Redeploy {
		named := s.where(func(m *member) bool { return name == m.file.Name || name == m.key().String() })
		switch len(named) {
		case 0:
			return trouble.Bad("there is no release %.100q to redeploy in the files", name)
		case 1:
			named[0].redeploy = true
		default:
			return trouble.Bad("several releases are named %s; give one as NAMESPACE/NAME", name)
		}
	}
	return nil
}

func (s *Set) where(matches func(*member) bool) []*member {
	return slices.DeleteFunc(slices.Clone(s.members), func(m *member) bool { return !matches(m) })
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
