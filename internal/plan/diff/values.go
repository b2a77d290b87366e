package diff

import (
	"slices"
	"strconv"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/secrets"
	"github.com/belay/belay/internal/util/text"
)

// MaskedValues is YAML for the values from which the objects were rendered, and is empty if there are none. A text that
// no object shows openly is masked too, since the chart may have hashed a password.
func MaskedValues(values map[string]any, objects []manifest.Object, mask text.Mask) string {
	if len(values) == 0 {
		return ""
	}
	var open []any
	for _, o := range objects {
		if !isSecret(o) {
			open = append(open, o.Object)
		}
	}
	given := manifest.Scalars(manifest.MapLeaves(values, func(value any) any {
		if number, isFloat := value.(float64); isFloat { // as it will be written, with no exponent
			return strconv.FormatFloat(number, 'f', -1, 64)
		}
		return value
	}))
	shown := secrets.Shown(given, open...)
	hidden := slices.DeleteFunc(given, func(value string) bool { return slices.Contains(shown, value) })
	return MaskedYAML(values, mask.With(hidden...))
}
