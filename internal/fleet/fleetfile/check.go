package fleetfile

import (
	"cmp"
	"regexp"

	"github.com/belay/belay/internal/plan/verifyfile"
	"github.com/belay/belay/release"
)

func (f *File) checkHead() error {
	releaseErr := release.ValidateName(f.Release)
	switch {
	case f.APIVersion != "belay.dev/v1":
		return f.Lines.Errorf([]any{"apiVersion"}, "apiVersion must be belay.dev/v1")
	case f.Kind != "Fleet":
		return f.Lines.Errorf([]any{"kind"}, "kind must be Fleet")
	case release.ValidateName(f.Name) != nil:
		return f.Lines.Errorf([]any{"name"},
			"the fleet needs a name of up to 53 lower-case letters, digits, '-' and '.'")
	case releaseErr != nil:
		return f.Lines.Errorf([]any{"release"}, "%v", releaseErr)
	case f.Ref == "" || f.Ref == "-":
		return f.Lines.Errorf([]any{"source"}, "source must name a chart, a Kustomize folder or YAML files")
	case len(f.Targets) == 0:
		return f.Lines.Errorf([]any{"targets"}, "the fleet needs at least one target")
	}
	return nil
}

func (f *File) checkHome() error {
	if f.Home != nil && f.Home.Context != "" && f.Home.TaskQueue != "" {
		return f.Lines.Errorf([]any{"home", "taskQueue"}, "a home is reached by context or by taskQueue, not both")
	}
	if f.Home == nil || f.Home.Namespace == "" {
		return nil
	}
	if err := f.checkNamespace(f.Home.Namespace); err != nil {
		return f.Lines.Errorf([]any{"home", "namespace"}, "%v", err)
	}
	return nil
}

var targetName = regexp.MustCompile(`^\w[\w.:@/-]{0,127}$`)

func (f *File) checkTargets() error {
	seen := map[string]bool{}
	for i, target := range f.Targets {
		namespaceErr := f.checkNamespace(cmp.Or(target.Namespace, f.Namespace, "default"))
		switch {
		case !targetName.MatchString(target.Name):
			return f.TargetErrorf(i, "name", "a target needs a name of up to 128 letters, digits and . _ : @ / -")
		case seen[target.Name]:
			return f.TargetErrorf(i, "name", "duplicate target: there are two named %q", target.Name)
		case target.Context != "" && target.TaskQueue != "":
			return f.TargetErrorf(i, "taskQueue", "a target is reached by context or by taskQueue, not both")
		case namespaceErr != nil:
			return f.TargetErrorf(i, "namespace", "%v", namespaceErr)
		}
		seen[target.Name] = true
	}
	return nil
}

// checkNamespace validates an uninstall, which needs nothing but a name and a namespace.
func (f *File) checkNamespace(namespace string) error {
	return release.Spec{Operation: release.Uninstall, Release: f.Release, Namespace: namespace}.Validate()
}

// checkWaves lets numbers and percentages rise each among their own kind, so that [1, 10%, 100%] suits a fleet of any
// size.
func (f *File) checkWaves() error {
	waves := f.Rollout.Waves
	var lastNumber, lastPercent int
	for i, wave := range waves {
		allReached := lastPercent == 100
		var rises bool
		if wave.Percent {
			rises = wave.N > lastPercent
			lastPercent = wave.N
		} else {
			belowPrevious := i > 0 && wave.N < waves[i-1].Of(len(f.Targets))
			rises = wave.N > lastNumber && !belowPrevious
			lastNumber = wave.N
		}
		if allReached || !rises {
			return f.Lines.Errorf([]any{"rollout", "waves", i}, "each wave must be larger than the one before, "+
				"and %s is not: a wave says how many members are done by its end, as in [1, 10%%, 100%%]", wave)
		}
	}
	return nil
}

func (f *File) checkLimits() error {
	r := f.Rollout
	switch {
	case r.MaxParallel != nil && r.MaxParallel.N < 1:
		return f.Lines.Errorf([]any{"rollout", "maxParallel"}, "maxParallel must be 1 or more")
	case r.MaxHeld != nil && r.MaxHeld.N < 1:
		return f.Lines.Errorf([]any{"rollout", "maxHeld"},
			"maxHeld must be 1 or more: no more members start once this many are on hold")
	case r.Soak < 0:
		return f.Lines.Errorf([]any{"rollout", "soak"}, "soak cannot be negative")
	}
	return nil
}

func (f *File) checkVerifying() error {
	hasChecks := len(f.Checks.List) > 0 || f.Checks.Path != ""
	switch {
	case f.Soak < 0:
		return f.Lines.Errorf([]any{"soak"}, "soak cannot be negative")
	case hasChecks && f.Soak == 0 && f.Rollout.Soak == 0:
		return f.Lines.Errorf([]any{"checks"},
			"checks run during a soak, so set soak for the run of each member, or rollout.soak for the time "+
				"between waves")
	}
	return cmp.Or(
		verifyfile.CheckChecks(f.Checks.List, verifyfile.At(f.Lines, "checks")),
		verifyfile.CheckRules(f.Readiness.List, verifyfile.At(f.Lines, "readiness")))
}
