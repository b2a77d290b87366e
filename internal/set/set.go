// Package set implements belay apply. It deploys the releases in some BelayRelease files, which are called a set, with
// the caller's credentials and in the order of their dependencies. It handles each release as the controller does,
// through package resource.
//
// A set has no state of its own. Each release's journal has its state, and its proposal says what was approved. So
// a command can be killed at any time, and the same command continues on any machine.
//
//	member.go     what is known of one release, and the resource.Keeper that acts on it
//	survey.go     reading each release's input, journal and proposal (and charts.go)
//	need.go       what a release needs, as one value
//	terms.go      whether it needs an approval, and whose
//	plan.go       one plan for all, which counts on what earlier releases will create
//	apply.go      the order of turns; wait.go waits for people
//	turn.go       one release's turn (and unchanged.go); newest.go keeps commands in order
//	propose.go    storing a plan for its approval; announce.go notifies people, and answer.go stores their decision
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
		files:     files,
		reader:    resource.Reader{Cluster: controller.Cluster, Beside: files.Beside},
		proposals: proposal.Store{Cluster: controller.Cluster},
		askedAt:   askedAt,
		each:      func(release.SetStatus) {},
	}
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
