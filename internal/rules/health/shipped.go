package health

import (
	_ "embed"
	"fmt"
	"sync"

	"sigs.k8s.io/yaml"

	"github.com/belay/belay/release"
)

//go:embed shipped.yaml
var shippedYAML []byte

// Shipped is one of Belay's own rules, for some kinds of one operator.
type Shipped struct {
	Operator string   `json:"operator"`
	Groups   []string `json:"groups"`
	Kinds    []string `json:"kinds"`
	// Ready says in words what the rule waits for.
	Ready string `json:"ready"`
	// MayStayUnwritten is set if only some versions of the operator write a status.
	MayStayUnwritten bool `json:"mayStayUnwritten"`
	// IgnoresGeneration is set if the operator leaves observedGeneration behind when it has nothing to report.
	IgnoresGeneration bool   `json:"ignoresGeneration"`
	InProgress        string `json:"inProgress"`
	Failed            string `json:"failed"`
	Failing           string `json:"failing"`
	Current           string `json:"current"`
	Message           string `json:"message"`
}

// AllShipped lists Belay's own rules, the first in force first.
var AllShipped = sync.OnceValue(func() []Shipped {
	var all []Shipped
	if err := yaml.UnmarshalStrict(shippedYAML, &all); err != nil {
		panic(fmt.Sprintf("shipped.yaml: %v", err))
	}
	return all
})

// For is the rule as a user would write it for one kind.
func (s Shipped) For(group, kind string) release.ReadinessRule {
	return release.ReadinessRule{
		APIVersion: group + "/*",
		Kind:       kind,
		InProgress: s.InProgress,
		Failed:     s.Failed,
		Failing:    s.Failing,
		Current:    s.Current,
		Message:    s.Message,
	}
}

var shippedRules = sync.OnceValue(func() (rules []*rule) {
	for _, shipped := range AllShipped() {
		for _, group := range shipped.Groups {
			for _, kind := range shipped.Kinds {
				one := newRule(shipped.For(group, kind))
				one.mayStayUnwritten = shipped.MayStayUnwritten
				one.ignoresGeneration = shipped.IgnoresGeneration
				rules = append(rules, one)
			}
		}
	}
	return rules
})
