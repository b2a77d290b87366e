package run

import (
	"github.com/belay/belay/release"
)

// VerificationAfter is how a run is verified once a fix has replaced the parts that it gives.
func VerificationAfter(v release.Verification, fix release.Answer) release.Verification {
	if fix.Test != nil {
		v.Test = *fix.Test
	}
	if fix.Soak != nil {
		v.Soak = *fix.Soak
	}
	if fix.Soak != nil && v.Soak == 0 {
		v.Checks = nil
	}
	if fix.Checks != nil {
		v.Checks = fix.Checks
	}
	if fix.Readiness != nil {
		v.Readiness = fix.Readiness
	}
	return v
}

// ReplacingVerification is the fix that also replaces all of a run's verification.
func ReplacingVerification(fix release.Answer, v release.Verification) release.Answer {
	fix.Test = &v.Test
	fix.Soak = &v.Soak
	fix.Checks = append([]release.Check{}, v.Checks...) // not nil, which would leave the run's own
	fix.Readiness = append([]release.ReadinessRule{}, v.Readiness...)
	return fix
}

// verifyAgain reopens the tests and the soak that have passed, since they say nothing of objects that are applied
// later.
func (s *State) verifyAgain() {
	for i := range s.Steps {
		step := &s.Steps[i]
		if step.State != release.StepDone || step.Event != EventTest && step.Kind != KindSoak {
			continue
		}
		step.State = release.StepPending
		step.Retries++
		if step.Runs {
			step.allowRerun(RerunAfterItEnds)
		}
	}
}
