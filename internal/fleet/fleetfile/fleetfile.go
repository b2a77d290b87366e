// Package fleetfile reads a fleet file, and names the line of any error. docs/fleet.schema.json describes the same
// format.
package fleetfile

import (
	"cmp"
	"time"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/kube/yamlfile"
	"github.com/belay/belay/release"
)

// File is a fleet file.
type File struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	Release    string `json:"release"`
	release.Source
	Settings
	Verifying
	// Home is nil if the file names none.
	Home    *release.FleetHome `json:"home"`
	Rollout Rollout            `json:"rollout"`
	Targets []Target           `json:"targets"`

	// Lines makes errors that name a line of the file.
	Lines yamlfile.Config `json:"-"`
}

// Settings are what the file gives to all targets, and a target to itself.
type Settings struct {
	Namespace       string              `json:"namespace"`
	CreateNamespace bool                `json:"createNamespace"`
	Values          release.Values      `json:"values"`
	ValuesFiles     []string            `json:"valuesFiles"`
	ValuesFrom      []release.SecretKey `json:"valuesFrom"`
}

// Verifying is what every member's run must see before it succeeds.
type Verifying struct {
	Test      bool                                       `json:"test"`
	Soak      release.Duration                           `json:"soak"`
	Checks    yamlfile.ListOrPath[release.Check]         `json:"checks"`
	Readiness yamlfile.ListOrPath[release.ReadinessRule] `json:"readiness"`
}

// Target is one release in one cluster.
type Target struct {
	Name      string `json:"name"`
	Context   string `json:"context"`
	TaskQueue string `json:"taskQueue"`
	Settings
}

// Rollout is the pace.
type Rollout struct {
	Waves          []fleet.Amount   `json:"waves"`
	MaxParallel    *fleet.Amount    `json:"maxParallel"`
	MaxHeld        *fleet.Amount    `json:"maxHeld"`
	MaxUnreachable *fleet.Amount    `json:"maxUnreachable"`
	Soak           release.Duration `json:"soak"`
	ApproveWaves   bool             `json:"approveWaves"`
}

// Parse reads and checks a file, without looking at a source or a kubeconfig.
func Parse(name string, data []byte) (*File, error) {
	f := &File{}
	lines, err := yamlfile.DecodeStrict(name, data, f)
	if err != nil {
		return nil, err
	}
	f.Lines = lines
	f.Release = cmp.Or(f.Release, f.Name)
	checks := []func() error{f.checkHead, f.checkHome, f.checkTargets, f.checkWaves, f.checkLimits, f.checkVerifying}
	for _, check := range checks {
		if err := check(); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// TargetErrorf makes an error at one key of a target.
func (f *File) TargetErrorf(i int, key, format string, args ...any) error {
	return f.Lines.Errorf([]any{"targets", i, key}, format, args...)
}

// mostParallel keeps well under the 2,000 activities that one workflow may have pending.
const mostParallel = 1000

// Rules is the rollout, with its defaults.
func (f *File) Rules() fleet.Rules {
	r := f.Rollout
	total := len(f.Targets)
	if len(r.Waves) == 0 {
		r.Waves = []fleet.Amount{{N: 1}}
	}
	maxParallel := cmp.Or(r.MaxParallel, &fleet.Amount{N: 20})
	maxHeld := cmp.Or(r.MaxHeld, &fleet.Amount{N: 1})
	maxUnreachable := cmp.Or(r.MaxUnreachable, &fleet.Amount{N: 5, Percent: true})
	return fleet.Rules{
		Waves:          r.Waves,
		Soak:           time.Duration(r.Soak),
		ApproveWaves:   r.ApproveWaves,
		MaxParallel:    min(maxParallel.Of(total), mostParallel),
		MaxHeld:        maxHeld.Of(total),
		MaxUnreachable: maxUnreachable.Of(total),
	}
}
