package diff

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/secrets"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// MaskedValues is YAML for the values from which the objects were rendered, and is empty if there are none. A text that
// no object shows openly is masked too, since the chart may have hashed a password.
func MaskedValues(values map[string]any, objects []manifest.Object, mask text.Mask) string {
	if len(values) == 0 {
		return ""
	}
	given := manifest.Scalars(manifest.MapLeaves(values, func(value any) any { return scalarText(value) }))
	shown := secrets.Shown(given, openAmong(objects)...)
	hidden := slices.DeleteFunc(given, func(value string) bool { return slices.Contains(shown, value) })
	return MaskedYAML(values, mask.With(hidden...))
}

// ShownValues is for someone who has not typed them, and so is stricter: a given text or number of any length is shown
// only if an object shows it openly. A default is masked wherever it equals one that is not.
func ShownValues(
	given, defaults map[string]any, objects []manifest.Object, mask text.Mask,
) (shown release.ShownValues) {
	open := mask.Apply(strings.Join(manifest.Scalars(openAmong(objects)), "\n"))
	hidden := map[string]bool{}
	given = manifest.MapLeaves(given, func(value any) any {
		written := scalarText(value)
		_, isSwitch := value.(bool)
		masked := mask.Apply(written)
		if isSwitch || value == nil || masked != text.Masked && strings.Contains(open, masked) {
			return value
		}
		hidden[written] = true
		return text.Masked
	})
	defaults = manifest.MapLeaves(defaults, func(value any) any {
		if hidden[scalarText(value)] {
			return text.Masked
		}
		return value
	})
	if len(given) > 0 {
		shown.Given = MaskedYAML(given, mask)
	}
	if len(defaults) > 0 {
		shown.Defaults = MaskedYAML(defaults, mask.With(secrets.InValues(defaults)...))
	}
	return shown
}

// scalarText has a number as it will be written, with no exponent.
func scalarText(value any) string {
	if number, isFloat := value.(float64); isFloat {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	return fmt.Sprint(value)
}

func openAmong(objects []manifest.Object) (open []any) {
	for _, o := range objects {
		if !isSecret(o) {
			open = append(open, o.Object)
		}
	}
	return open
}
