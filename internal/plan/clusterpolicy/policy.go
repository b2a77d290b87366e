// Package clusterpolicy reads the cluster's policy, from its ConfigMap or from a file that is yet to be applied.
package clusterpolicy

import (
	"cmp"

	"github.com/belay/belay/internal/kube/yamlfile"
	"github.com/belay/belay/internal/plan/conventions"
	"github.com/belay/belay/internal/plan/verifyfile"
	"github.com/belay/belay/internal/rules/policy"
	"github.com/belay/belay/release"
)

// The policy's ConfigMap, and its one key.
const (
	namespace = "belay-system"
	name      = "belay-policy"
	key       = "policy.yaml"
)

// Policy is all that the cluster's operator has laid down. The zero Policy is that of a cluster with none.
type Policy struct {
	policy.Rules
	conventions.Set
	Readiness []release.ReadinessRule `json:"readiness"`
	// Notes say what could not be read.
	Notes []string `json:"-"`
}

// parse reads the policy's own text. An error names the file, and the line.
func parse(fileName string, data []byte) (Policy, error) {
	var p Policy
	file, err := yamlfile.DecodeStrict(fileName, data, &p)
	if err != nil {
		return Policy{}, err
	}
	// A key with nothing after it is a slip, and must not read as if the cluster wanted no such rule.
	if file.Has("audit") {
		p.Audit = cmp.Or(p.Audit, &policy.Audit{})
	}
	if file.Has("reminders") {
		p.Reminders = cmp.Or(p.Reminders, &policy.Reminders{})
	}
	err = cmp.Or(
		p.Rules.Check(file.Errorf),
		p.Set.Check(file),
		verifyfile.CheckRules(p.Readiness, verifyfile.At(file, "readiness")))
	if err != nil {
		return Policy{}, err
	}
	return p, nil
}
