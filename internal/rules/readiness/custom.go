package readiness

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/rules/health"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/util/text"
)

// Contract is what a CRD promises about the status of its resources. It tells "no status yet" from "never any status".
type Contract struct {
	// Status is set if it has a status at all.
	Status             bool
	ObservedGeneration bool
	ReadyCondition     bool
}

var selectsReady = regexp.MustCompile(`\.type\s*==\s*\\?["']Ready\\?["']`)

// ContractOf reads a CRD's contract for one version.
func ContractOf(crd manifest.Object, version string) Contract {
	var contract Contract
	for _, served := range manifest.Maps(crd.Object, "spec", "versions") {
		if manifest.String(served, "name") != version {
			continue
		}
		statusFields := manifest.Map(served, "schema", "openAPIV3Schema", "properties", "status", "properties")
		contract.Status = manifest.Map(served, "subresources", "status") != nil || statusFields != nil
		contract.ObservedGeneration = manifest.Map(statusFields, "observedGeneration") != nil
		for _, column := range manifest.Maps(served, "additionalPrinterColumns") {
			if selectsReady.MatchString(manifest.String(column, "jsonPath")) {
				contract.ReadyCondition = true
			}
		}
	}
	return contract
}

// How long a wait gives a status that may never be written, once all else is ready.
const (
	patienceIfExpected = 10 * time.Second
	patienceIfPossible = 3 * time.Second
)

// generic judges what has no rule in Go: custom resources, and built-in kinds such as CRDs and APIServices.
func (s *Scene) generic(o manifest.Object) Result {
	ref := manifest.RefOf(o)
	var v Result
	switch chosen := manifest.Annotation(o, ConditionAnnotation); {
	case chosen != "":
		v = s.byCondition(o, chosen)
		if !v.Ready && health.IsCustom(ref) && s.Memory.ObserveCustom(s.Rules, o, s.Now).IsFailure() {
			v = s.custom(o)
		}
	case ref.Is("apiregistration.k8s.io", "APIService"):
		return s.byCondition(o, "Available")
	case health.IsCustom(ref):
		v = s.custom(o)
	default:
		return s.builtIn(o)
	}
	return s.withOwned(o, v)
}

func (s *Scene) builtIn(o manifest.Object) Result {
	result, err := status.Compute(o)
	switch {
	case err != nil:
		return s.notReady(o, "NotReady", "its status cannot be read: "+err.Error())
	case result.Status == status.FailedStatus:
		return troubled("failed", trouble.New(trouble.Final, "Stalled", "it has failed: %s", result.Message))
	case result.Status != status.CurrentStatus:
		return s.notReady(o, "NotReady", cmp.Or(result.Message, "it is not ready"))
	}
	return Result{Ready: true}
}

func (s *Scene) custom(o manifest.Object) Result {
	contract, knowsContract := s.Contracts[o.GroupVersionKind().GroupKind()]
	reading := s.Memory.ObserveCustom(s.Rules, o, s.Now)
	switch {
	case reading.State == health.BadRule:
		t := trouble.New(trouble.Final, "BadRule", "its readiness rule is wrong: %s", reading.Message)
		t.Hint = "to replace it, use: fix --readiness FILE"
		return troubled("cannot be judged", t)
	case reading.State == health.Failed:
		return troubled("failed", trouble.New(trouble.Final, "Stalled", "it has failed: %s", reading.Message))
	case reading.State == health.Failing:
		t := trouble.New(trouble.MayHeal, "Failing", "%s", reading.Message)
		t.Lasting = true
		return troubled(text.Line(reading.Message, 200), t)
	case reading.State == health.InProgress:
		return s.notReady(o, "NotReady", reading.Message)
	case contract.ReadyCondition && !reading.ByRule && !s.byCondition(o, "Ready").Ready:
		return s.byCondition(o, "Ready")
	case reading.State == health.Unwritten:
		return s.unwritten(o, reading, contract, knowsContract)
	case reading.State == health.Unchecked:
		return Result{Ready: true, Unchecked: true, Detail: cmp.Or(reading.Message, "its status cannot be judged")}
	}
	return Result{Ready: true}
}

// unwritten judges a custom resource with no status. Only time tells whether anything will write one.
func (s *Scene) unwritten(o manifest.Object, reading health.Reading, contract Contract, knowsContract bool) Result {
	const detail = "nothing has written its status"
	expected := reading.Expected || contract.ObservedGeneration
	if knowsContract && !contract.Status && !expected {
		return Result{Ready: true}
	}
	v := s.notReady(o, "NotReady", detail)
	v.Patience = patienceIfPossible
	if expected {
		v.Patience = patienceIfExpected
	}
	if created := o.GetCreationTimestamp().Time; s.Began.IsZero() || s.RunStarted.Sub(created) > v.Patience {
		return Result{Ready: true, Unchecked: true, Detail: detail}
	}
	return v
}

// withOwned adds what a custom resource's pods, and the objects between, have to say.
func (s *Scene) withOwned(o meta.Object, v Result) Result {
	owned := s.Owned[o.GetUID()]
	v.Pods = owned.Pods
	v.Owners = owned.Others
	if v.Ready {
		return v
	}
	// Old pods may be the very ones that the run is to fix.
	isOld := func(pod *core.Pod) bool { return !s.isNew(pod) }
	if fresh := slices.DeleteFunc(slices.Clone(v.Pods), isOld); len(fresh) > 0 {
		v.Pods = fresh
	}
	for _, pod := range v.Pods {
		if pod.DeletionTimestamp == nil && !s.steady(pod) {
			v.Troubles = append(v.Troubles, s.diagnose(pod)...)
		}
	}
	for _, creator := range owned.Others {
		v.Troubles = append(v.Troubles, s.failedCreate(creator, s.Pods[creator])...)
	}
	return v
}

func (s *Scene) byCondition(o manifest.Object, name string) Result {
	if health.IsBehind(o) {
		return s.notReady(o, "NotReady", health.WhyBehind(o))
	}
	for _, condition := range manifest.Maps(o.Object, "status", "conditions") {
		if manifest.String(condition, "type") != name {
			continue
		}
		if observed, dated := condition["observedGeneration"].(int64); dated && observed < o.GetGeneration() {
			return s.notReady(o, "NotReady", health.WhyBehind(o))
		}
		value := manifest.String(condition, "status")
		if value == "True" {
			return Result{Ready: true}
		}
		why := cmp.Or(manifest.String(condition, "message"), manifest.String(condition, "reason"))
		return s.notReady(o, "NotReady", fmt.Sprintf("its condition %s is %s: %s", name, value, why))
	}
	return s.notReady(o, "NotReady", "it has no condition "+name+" yet")
}
