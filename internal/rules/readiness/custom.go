package readiness

import (
	"cmp"
	"fmt"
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
		statusFields := manifest.Map(served, "schema", "openAPIV3Schema", "properties", "status", "properties")
		contract.ObservedGeneration = manifest.Map(statusFields, "observedGeneration") != nil
		for _, column := range manifest.Maps(served, "additionalPrinterColumns") {
			if selectsReady.MatchString(manifest.String(column, "jsonPath")) {
				contract.ReadyCondition = true
			}
		}
	}
	return contract
}

// generic judges CRDs, APIServices and custom resources: by a condition where one is known, and otherwise by kstatus.
func (s *Scene) generic(o manifest.Object) Verdict {
	contract := s.Contracts[o.GroupVersionKind().GroupKind()]
	condition := readyCondition(o, contract)
	observed, reported := manifest.Map(o.Object, "status")["observedGeneration"].(int64)
	if (reported || contract.ObservedGeneration) && observed < o.GetGeneration() {
		return s.notReady(o, "NotReady", "its controller has not seen the change yet")
	}
	result, err := status.Compute(o)
	switch {
	case err != nil:
		return s.notReady(o, "NotReady", "its status cannot be read: "+err.Error())
	case result.Status == status.FailedStatus:
		return troubled("failed", trouble.New(trouble.Final, "Stalled", "it has failed: %s", result.Message))
	case condition != "":
		return s.byCondition(o, condition)
	case result.Status != status.CurrentStatus:
		return s.notReady(o, "NotReady", cmp.Or(result.Message, "it is not ready"))
	}
	return Verdict{Ready: true}
}

// readyCondition names the condition that says whether the object is ready. It is empty if none is known.
func readyCondition(o manifest.Object, contract Contract) string {
	if chosen := manifest.Annotation(o, ConditionAnnotation); chosen != "" {
		return chosen
	}
	if manifest.RefOf(o).Is("apiregistration.k8s.io", "APIService") {
		return "Available"
	}
	if contract.ReadyCondition {
		return "Ready"
	}
	return ""
}

func (s *Scene) byCondition(o manifest.Object, name string) Verdict {
	for _, condition := range manifest.Maps(o.Object, "status", "conditions") {
		if manifest.String(condition, "type") != name {
			continue
		}
		if observed, dated := condition["observedGeneration"].(int64); dated && observed < o.GetGeneration() {
			return s.notReady(o, "NotReady", "its condition "+name+" is about an earlier generation")
		}
		value := manifest.String(condition, "status")
		if value == "True" {
			return Verdict{Ready: true}
		}
		why := cmp.Or(manifest.String(condition, "message"), manifest.String(condition, "reason"))
		return s.notReady(o, "NotReady", fmt.Sprintf("its condition %s is %s: %s", name, value, why))
	}
	return s.notReady(o, "NotReady", "it has no condition "+name+" yet")
}
