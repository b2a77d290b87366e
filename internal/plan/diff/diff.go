// Package diff compares a live object with what an apply would make of it.
package diff

import (
	"maps"
	"reflect"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/util/text"
)

// Equal reports whether two objects say the same, apart from what the cluster keeps about them.
func Equal(a, b manifest.Object) bool { return reflect.DeepEqual(essence(a), essence(b)) }

// essence is a shallow copy without status and bookkeeping.
func essence(o manifest.Object) map[string]any {
	if o == nil {
		return nil
	}
	metadata := maps.Clone(manifest.Map(o.Object, "metadata"))
	annotations := maps.Clone(manifest.Map(metadata, "annotations"))
	delete(annotations, "kubectl.kubernetes.io/last-applied-configuration") // in a Secret, it repeats the data
	if metadata["annotations"] = annotations; len(annotations) == 0 {
		delete(metadata, "annotations")
	}
	fields := maps.Clone(o.Object)
	fields["metadata"] = metadata
	delete(fields, "status")
	manifest.ForgetServerFields(manifest.Wrap(fields))
	return fields
}

// Unified is the diff from before to after, either of which may be nil. A Secret's data never shows in it.
func Unified(before, after manifest.Object, mask text.Mask) string {
	old, fresh := essence(before), essence(after)
	if isSecret(before) || isSecret(after) {
		hideData(old, fresh)
	}
	unified, _ := difflib.GetUnifiedDiffString(difflib.UnifiedDiff{A: lines(old, mask), B: lines(fresh, mask), Context: 3}) // it writes to a buffer
	if unified == "" && !Equal(before, after) {
		return "(only masked values change)\n"
	}
	return unified
}

func isSecret(o manifest.Object) bool { return o != nil && manifest.RefOf(o).Is("", "Secret") }

func hideData(old, fresh map[string]any) {
	for _, field := range []string{"data", "stringData"} {
		before, after := manifest.Map(old, field), manifest.Map(fresh, field)
		hide := func(fields, own, other map[string]any, changed string) {
			hidden := map[string]any{}
			for key, value := range own {
				if hidden[key] = text.Masked; other[key] != nil && !reflect.DeepEqual(other[key], value) {
					hidden[key] = text.Masked + changed
				}
			}
			if fields[field] != nil {
				fields[field] = hidden
			}
		}
		hide(old, before, after, " (before)")
		hide(fresh, after, before, " (after)")
	}
}

func lines(fields map[string]any, mask text.Mask) []string {
	if fields == nil {
		return nil
	}
	// Values are masked before they are written, since YAML may fold a secret over two lines.
	written, _ := yaml.Marshal(manifest.MapLeaves(fields, func(value any) any { // it came from JSON
		if s, ok := value.(string); ok {
			return mask.Apply(s)
		}
		return value
	}))
	return difflib.SplitLines(strings.TrimSuffix(text.Clean(string(written)), "\n"))
}
