package readiness

import (
	"cmp"
	"regexp"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/trouble"
)

// Contract is what a CRD promises about the status of its resources. It tells "no status yet" from "never any status".
type Contract struct {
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
		contract.ObservedGeneration = manifest.Map(served, "schema", "openAPIV3Schema", "properties", "status", "properties", "observedGeneration") != nil
		for _, column := range manifest.Maps(served, "additionalPrinterColumns") {
			contract.ReadyCondition = contract.ReadyCondition || selectsReady.MatchString(manifest.String(column, "jsonPath"))
		}
	}
	return contract
}

// generic judges CRDs, APIServices and custom resources: by a condition where one is known, and otherwise by kstatus.
func (s *Scene) generic(o manifest.Object) Verdict {
	ref, contract := manifest.RefOf(o), s.Contracts[o.GroupVersionKind().GroupKind()]
	condition := manifest.Annotation(o, ConditionAnnotation)
	switch {
	case condition != "":
	case ref.Is("apiregistration.k8s.io", "APIService"):
		condition = "Available"
	case contract.ReadyCondition:
		condition = "Ready"
	}
	observed, reported := manifest.Map(o.Object, "status")["observedGeneration"].(int64)
	if (reported || contract.ObservedGeneration) && observed < o.GetGeneration() {
		return s.slow(o, "NotReady", "its controller has not seen the change yet")
	}
	result, err := status.Compute(o)
	switch {
	case err != nil:
		return s.slow(o, "NotReady", "its status cannot be read: "+err.Error())
	case result.Status == status.FailedStatus:
		return Verdict{Detail: "failed", Troubles: []trouble.Trouble{trouble.New(trouble.Final, "Stalled", "it has failed: %s", result.Message)}}
	case condition != "":
		return s.byCondition(o, condition)
	case result.Status != status.CurrentStatus:
		return s.slow(o, "NotReady", cmp.Or(result.Message, "it is not ready"))
	}
	return Verdict{Ready: true}
}

func (s *Scene) byCondition(o manifest.Object, name string) Verdict {
	for _, condition := range manifest.Maps(o.Object, "status", "conditions") {
		observed, dated := condition["observedGeneration"].(int64)
		switch value := manifest.String(condition, "status"); {
		case manifest.String(condition, "type") != name:
		case dated && observed < o.GetGeneration():
			return s.slow(o, "NotReady", "its condition "+name+" is about an earlier generation")
		case value == "True":
			return Verdict{Ready: true}
		default:
			return s.slow(o, "NotReady", "its condition "+name+" is "+value+": "+cmp.Or(manifest.String(condition, "message"), manifest.String(condition, "reason")))
		}
	}
	return s.slow(o, "NotReady", "it has no condition "+name+" yet")
}

// Waits reports whether an object, as it is applied, has anything to wait for.
func Waits(o manifest.Object) bool {
	ref := manifest.RefOf(o)
	if manifest.Annotation(o, WaitAnnotation) == "false" || ref.IsPassive() {
		return false
	}
	return !ref.Is("", "Service") || manifest.String(o.Object, "spec", "type") == "LoadBalancer"
}

// Expires reports whether an object is removed some time after its work is done.
func Expires(o manifest.Object) bool {
	return manifest.Map(o.Object, "spec")["ttlSecondsAfterFinished"] != nil
}
