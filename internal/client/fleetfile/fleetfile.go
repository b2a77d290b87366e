// Package fleetfile reads a fleet file, and refuses an invalid one by its line. docs/fleet.schema.json describes the same format.
package fleetfile

import (
	"cmp"
	"regexp"
	"time"

	"github.com/belay/belay/internal/kube/yamlfile"
	"github.com/belay/belay/internal/rules/fleet"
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
	Rollout Rollout  `json:"rollout"`
	Targets []Target `json:"targets"`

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
	f.Lines, f.Release = lines, cmp.Or(f.Release, f.Name)
	if err := cmp.Or(f.checkHead(), f.checkTargets(), f.checkRollout()); err != nil {
		return nil, err
	}
	return f, nil
}

func (f *File) checkHead() error {
	switch {
	case f.APIVersion != "belay.dev/v1":
		return f.Lines.Errorf([]any{"apiVersion"}, "apiVersion must be belay.dev/v1")
	case f.Kind != "Fleet":
		return f.Lines.Errorf([]any{"kind"}, "kind must be Fleet")
	case release.ValidateName(f.Name) != nil:
		return f.Lines.Errorf([]any{"name"}, "the fleet needs a name of up to 53 lower-case letters, digits, '-' and '.'")
	case release.ValidateName(f.Release) != nil:
		return f.Lines.Errorf([]any{"release"}, "%v", release.ValidateName(f.Release))
	case f.Ref == "" || f.Ref == "-":
		return f.Lines.Errorf([]any{"source"}, "source must name a chart, a Kustomize folder or YAML files")
	case len(f.Targets) == 0:
		return f.Lines.Errorf([]any{"targets"}, "the fleet needs at least one target")
	}
	return nil
}

var targetName = regexp.MustCompile(`^\w[\w.:@/-]{0,127}$`)

func (f *File) checkTargets() error {
	seen := map[string]bool{}
	for i, target := range f.Targets {
		namespace := release.Spec{Operation: release.Uninstall, Release: f.Release, Namespace: cmp.Or(target.Namespace, f.Namespace, "default")}.Validate()
		switch {
		case !targetName.MatchString(target.Name):
			return f.TargetErrorf(i, "name", "a target needs a name of up to 128 letters, digits and . _ : @ / -")
		case seen[target.Name]:
			return f.TargetErrorf(i, "name", "duplicate target: there are two named %q", target.Name)
		case target.Context != "" && target.TaskQueue != "":
			return f.TargetErrorf(i, "taskQueue", "a target is reached by context or by taskQueue, not both")
		case namespace != nil:
			return f.TargetErrorf(i, "namespace", "%v", namespace)
		}
		seen[target.Name] = true
	}
	return nil
}

// TargetErrorf makes an error at one key of a target.
func (f *File) TargetErrorf(i int, key, format string, args ...any) error {
	return f.Lines.Errorf([]any{"targets", i, key}, format, args...)
}

func (f *File) checkRollout() error {
	r, total := f.Rollout, len(f.Targets)
	// Numbers and percentages rise each among their own kind, so that [1, 10%, 100%] suits a fleet of any size.
	last := map[bool]int{}
	for i, wave := range r.Waves {
		smaller := i > 0 && !wave.Percent && wave.N < r.Waves[i-1].Of(total)
		if wave.N <= last[wave.Percent] || last[true] == 100 || smaller {
			return f.Lines.Errorf([]any{"rollout", "waves", i}, "waves must rise, and %s does not: each is the number of members reached by its end, as in [1, 10%%, 100%%]", wave)
		}
		last[wave.Percent] = wave.N
	}
	switch {
	case r.MaxParallel != nil && r.MaxParallel.N < 1:
		return f.Lines.Errorf([]any{"rollout", "maxParallel"}, "maxParallel must be 1 or more")
	case r.MaxHeld != nil && r.MaxHeld.N < 1:
		return f.Lines.Errorf([]any{"rollout", "maxHeld"}, "maxHeld must be 1 or more: no more members start once this many are held")
	case r.Soak < 0:
		return f.Lines.Errorf([]any{"rollout", "soak"}, "soak cannot be negative")
	}
	return nil
}

// mostParallel keeps well under the 2,000 activities that one workflow may have pending.
const mostParallel = 1000

// Rules is the rollout, with its defaults.
func (f *File) Rules() fleet.Rules {
	r, total := f.Rollout, len(f.Targets)
	if len(r.Waves) == 0 {
		r.Waves = []fleet.Amount{{N: 1}}
	}
	return fleet.Rules{
		Waves: r.Waves, Soak: time.Duration(r.Soak), ApproveWaves: r.ApproveWaves,
		MaxParallel:    min(cmp.Or(r.MaxParallel, &fleet.Amount{N: 20}).Of(total), mostParallel),
		MaxHeld:        cmp.Or(r.MaxHeld, &fleet.Amount{N: 1}).Of(total),
		MaxUnreachable: cmp.Or(r.MaxUnreachable, &fleet.Amount{N: 5, Percent: true}).Of(total),
	}
}
