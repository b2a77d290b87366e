// Package diff compares a live object with the result of applying its manifest, or the objects of two revisions.
package diff

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/util/text"
)

// Equal reports whether two objects say the same, apart from what the cluster keeps about them.
func Equal(a, b manifest.Object) bool {
	return reflect.DeepEqual(comparableFields(a), comparableFields(b))
}

// comparableFields is a shallow copy without status and bookkeeping.
func comparableFields(o manifest.Object) map[string]any {
	if o == nil {
		return nil
	}
	metadata := maps.Clone(manifest.Map(o.Object, "metadata"))
	annotations := maps.Clone(manifest.Map(metadata, "annotations"))
	delete(annotations, "kubectl.kubernetes.io/last-applied-configuration") // in a Secret, it repeats the data
	metadata["annotations"] = annotations
	if len(annotations) == 0 {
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
	beforeFields := comparableFields(before)
	afterFields := comparableFields(after)
	if isSecret(before) || isSecret(after) {
		hideField(beforeFields, afterFields, "data")
		hideField(beforeFields, afterFields, "stringData")
	}
	sides := difflib.UnifiedDiff{A: yamlLines(beforeFields, mask), B: yamlLines(afterFields, mask), Context: 3}
	unified, _ := difflib.GetUnifiedDiffString(sides) // it writes to a buffer
	if unified == "" && !Equal(before, after) {
		return "(only masked values change)\n"
	}
	return unified
}

// hideField masks the values in one field of a Secret, on both sides. It still shows which keys change.
func hideField(before, after map[string]any, field string) {
	beforeData := manifest.Map(before, field)
	afterData := manifest.Map(after, field)
	if before[field] != nil {
		before[field] = hideValues(beforeData, afterData, " (before)")
	}
	if after[field] != nil {
		after[field] = hideValues(afterData, beforeData, " (after)")
	}
}

// hideValues masks each value, and adds the label to those that are different on the other side.
func hideValues(data, other map[string]any, label string) map[string]any {
	hidden := map[string]any{}
	for key, value := range data {
		hidden[key] = text.Masked
		if other[key] != nil && !reflect.DeepEqual(other[key], value) {
			hidden[key] = text.Masked + label
		}
	}
	return hidden
}

func yamlLines(fields map[string]any, mask text.Mask) []string {
	if fields == nil {
		return nil
	}
	return difflib.SplitLines(MaskedYAML(fields, mask))
}

// MaskedYAML writes JSON data for people to read.
func MaskedYAML(fields map[string]any, mask text.Mask) string {
	written, _ := yaml.Marshal(masked(fields, mask)) // it came from JSON
	return strings.TrimSuffix(text.Clean(string(written)), "\n")
}

// masked comes before values are written, since YAML may fold a secret over two lines, and JSON may escape it.
func masked(fields map[string]any, mask text.Mask) map[string]any {
	return manifest.MapLeaves(fields, func(value any) any {
		switch value := value.(type) {
		case string:
			return mask.Apply(value)
		case int64, float64: // a PIN is a secret too
			if digits, _ := json.Marshal(value); mask.Apply(string(digits)) == text.Masked {
				return text.Masked
			}
		}
		return value
	})
}

func isSecret(o manifest.Object) bool { return o != nil && manifest.RefOf(o).Is("", "Secret") }
