// Package bundle stores the source, the values and the rendered objects of a run in Secrets, in chunks that are named
// by their digest. That keeps them out of Temporal's history, and lets any worker take any step.
package bundle

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/belay/belay/release"
)

// Input is what a person gave a run. In a fix, a missing source means the run's own.
type Input struct {
	Source *Source        `json:"source,omitempty"`
	Values release.Values `json:"values,omitempty"`
	// Fixes are laid over the values in turn, after any values that the run reuses from the last revision.
	Fixes []release.Values `json:"fixes,omitempty"`
	// Sensitive are the texts among the values that came from a Secret or a secrets plugin.
	Sensitive []string `json:"sensitive,omitempty"`
	// Notify is set in what a fleet keeps for its members.
	Notify release.Webhook `json:"notify,omitzero"`
	// Approval is set if a person has approved the plan for this very input, as one of a set.
	Approval *Approval `json:"approval,omitempty"`
}

// WithFix is the input with a fix on top. With replace, the fix is the whole of the new input.
func (in *Input) WithFix(fix *Input, replace bool) *Input {
	isYAML := fix.Source != nil && !fix.Source.Chart // which takes none of the run's values
	if replace || isYAML {
		return fix
	}
	fixed := *in
	fixed.Source = cmp.Or(fix.Source, in.Source)
	fixed.Fixes = slices.Concat(in.Fixes, []release.Values{fix.Values}, fix.Fixes)
	fixed.Sensitive = slices.Concat(in.Sensitive, fix.Sensitive)
	fixed.Approval = fix.Approval
	return &fixed
}

// TopValues has the outermost keys of the input's values, and of its chart's own.
func (in *Input) TopValues() release.Values {
	top := release.Values{}
	for _, file := range cmp.Or(in.Source, &Source{}).Files {
		if file.Name == "values.yaml" {
			var defaults release.Values
			_ = yaml.Unmarshal(file.Data, &defaults) // rendering reports one that is not valid
			maps.Copy(top, defaults)
		}
	}
	for _, values := range append([]release.Values{in.Values}, in.Fixes...) {
		maps.Copy(top, values)
	}
	return top
}

// Given names what the input has: a source, and the keys of its values, such as image.tag.
func (in *Input) Given() []string {
	var keys []string
	for _, values := range append([]release.Values{in.Values}, in.Fixes...) {
		keys = append(keys, keysOf("", values)...)
	}
	slices.Sort(keys)
	if in.Source != nil {
		keys = slices.Insert(keys, 0, "the source")
	}
	return slices.Compact(keys)
}

func keysOf(prefix string, values release.Values) (keys []string) {
	for key, value := range values {
		if inner, _ := value.(map[string]any); len(inner) > 0 {
			keys = append(keys, keysOf(prefix+key+".", inner)...)
		} else {
			keys = append(keys, prefix+key)
		}
	}
	return keys
}

// Source is a fetched source: a chart's files, or the YAML that anything else comes down to.
type Source struct {
	Chart bool   `json:"chart,omitempty"`
	Name  string `json:"name"`
	Files []File `json:"files"`
}

// File is one file of a source.
type File struct {
	Name string `json:"name"`
	Data []byte `json:"data"`
}

// Pin is a digest of the source's content, whatever folder or archive it came from.
func (s *Source) Pin() string {
	var sums []string
	for _, file := range s.Files {
		if !s.Chart { // the names are paths and line numbers
			file.Name = ""
		}
		sums = append(sums, file.Name+" "+digest(file.Data))
	}
	slices.Sort(sums)
	return digest([]byte(strings.Join(sums, "\n")))
}
