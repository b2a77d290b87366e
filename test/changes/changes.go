// Package changes makes charts, and the changes that charts really go through, from a seed.
// The test of parity with Helm takes each through Helm and through Belay.
package changes

import (
	_ "embed"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/rules/manifest"
)

// GadgetCRD defines the custom kind that the charts use.
//
//go:embed gadget.yaml
var GadgetCRD string

//go:embed kinds.yaml
var kindsYAML []byte

type catalog struct {
	Pod      []field
	Families []family
}

type family struct {
	Name string
	// Autoscaled is set if an autoscaler can be turned on for the first object.
	Autoscaled bool
	Objects    []*subject
}

// subject is one object of a chart, with the ways in which it may change.
type subject struct {
	Object map[string]any
	Fields []field
	// Pod is the path of its pod template, if it has one.
	Pod       string
	Versions  []string
	MayBeHook bool
}

type field struct {
	Path   string
	Values []any
	// Key names the entries of a list.
	Key string
	// OneOf is set if the values exclude each other's fields, and Required if the field cannot be left out.
	OneOf, Required bool
}

// Chart is a chart that changes.
type Chart struct {
	family
	dice *rand.Rand
	// autoscaler is the API version of its autoscaler, or empty while that is off.
	autoscaler string
}

// New makes the chart of a seed and a number. Consecutive numbers go through all the families.
func New(seed uint64, number int) (*Chart, error) {
	var all catalog
	if err := yaml.Unmarshal(kindsYAML, &all); err != nil {
		return nil, fmt.Errorf("reading kinds.yaml: %w", err)
	}
	c := &Chart{family: all.Families[number%len(all.Families)], dice: rand.New(rand.NewPCG(seed, uint64(number)))}
	for _, s := range c.Objects {
		for _, f := range all.Pod {
			if s.Pod != "" {
				f.Path = s.Pod + "/" + f.Path
				s.Fields = append(s.Fields, f)
			}
		}
		// A chart that starts with some of its fields has something to drop.
		for range len(s.Fields) / 4 {
			f := pick(c, s.Fields)
			s.set(f.Path, pick(c, f.Values))
		}
	}
	return c, nil
}

// Family says what the chart has.
func (c *Chart) Family() string { return c.Name }

// Scaled is the name of the Deployment that an autoscaler is on for, or empty.
func (c *Chart) Scaled() string {
	if c.autoscaler == "" {
		return ""
	}
	return c.Objects[0].name()
}

// Manifests is the chart's objects as YAML. NS stands for the namespace.
func (c *Chart) Manifests() string {
	var documents []string
	for _, s := range c.Objects {
		written, _ := yaml.Marshal(s.Object) // it came from YAML
		documents = append(documents, string(written))
	}
	if c.autoscaler != "" {
		const autoscaler = `{apiVersion: %s, kind: HorizontalPodAutoscaler, metadata: {name: app},
  spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %s}}}`
		documents = append(documents, fmt.Sprintf(autoscaler, c.autoscaler, c.Scaled()))
	}
	return strings.Join(documents, "\n---\n")
}

// Change is one change that was made.
type Change struct {
	// Sort is one of Sorts, and What says which object and field.
	Sort, What string
}

// Sorts names the sorts of change.
func Sorts() []string {
	var sorts []string
	for _, move := range moves {
		sorts = append(sorts, move.sort)
	}
	return slices.Compact(sorts)
}

// Change makes one change, at random, to what the chart renders.
func (c *Chart) Change() Change {
	before := c.Manifests()
	for {
		move := pick(c, moves)
		s := pick(c, c.Objects)
		label := manifest.String(s.Object, "kind") + "/" + s.name()
		what := move.make(c, s)
		if c.Manifests() != before {
			return Change{Sort: move.sort, What: strings.TrimSpace(label + " " + what)}
		}
	}
}

func pick[T any](c *Chart, choices []T) T { return choices[c.dice.IntN(len(choices))] }
