package preflight

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/record"
)

// recordHeadroom is kept for a pause's description, and the hooks' results.
const recordHeadroom = 4 << 10

// checkRecord refuses a record that the API server would not store. given has the labels that the run was given.
func checkRecord(rendered *bundle.Rendered, given map[string]string) error {
	content := rendered.Record
	if content == nil {
		return nil
	}
	for _, label := range record.SystemLabels() {
		if _, isGiven := given[label]; isGiven {
			return trouble.Bad("the label %q is one of Helm's own (%s); choose another",
				label, strings.Join(record.SystemLabels(), ", "))
		}
	}
	if invalid := validation.ValidateLabels(rendered.Labels, field.NewPath("--labels")); len(invalid) > 0 {
		return trouble.Bad("%v", invalid[0])
	}
	encoded, err := record.Encode(content)
	if err != nil {
		return err
	}
	if len(encoded)+recordHeadroom > core.MaxSecretSize {
		return trouble.Bad("the release's record would take %d KiB, and a Secret holds 1024; "+
			"the largest parts are %s. Leave files out with .helmignore, or split the release",
			len(encoded)>>10, largestParts(content))
	}
	return nil
}

func largestParts(content *record.Release) string {
	sizes := map[string]int{}
	for _, file := range slices.Concat(content.Chart.Files, content.Chart.Templates) {
		sizes[file.Name] += len(file.Data)
	}
	for _, document := range manifest.SplitRendered(content.Manifest) {
		sizes["the output of "+document.File] += len(document.Text)
	}
	largestFirst := func(a, b string) int { return cmp.Or(cmp.Compare(sizes[b], sizes[a]), cmp.Compare(a, b)) }
	names := slices.SortedFunc(maps.Keys(sizes), largestFirst)
	var parts []string
	for _, name := range names[:min(3, len(names))] {
		parts = append(parts, fmt.Sprintf("%s (%d KiB)", name, sizes[name]>>10))
	}
	return strings.Join(parts, ", ")
}
