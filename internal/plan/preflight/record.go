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
	"github.com/belay/belay/internal/util/text"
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
		largest, areValues := largestParts(content)
		wayOut := "Leave files out with .helmignore, or split the release"
		if areValues {
			wayOut = "The Secret stores all the values, so keep large data out of them"
		}
		return trouble.Bad("Helm's release Secret would need %d KiB, but a Secret can hold only 1024; "+
			"the largest parts are %s. %s", len(encoded)>>10, largest, wayOut)
	}
	return nil
}

// largestParts names them, and says whether values are a good part of the record.
func largestParts(content *record.Release) (_ string, areValues bool) {
	sizes := map[string]int{}
	for _, file := range slices.Concat(content.Chart.Files, content.Chart.Templates) {
		sizes[file.Name] += len(file.Data)
	}
	for _, document := range manifest.SplitRendered(content.Manifest) {
		sizes["the output of "+document.File] += len(document.Text)
	}
	ofValues := 0
	for key, value := range content.Config {
		size := len(strings.Join(manifest.Scalars(value), ""))
		sizes["the values under "+text.Line(key, 100)] = size
		ofValues += size
	}
	largestFirst := func(a, b string) int { return cmp.Or(cmp.Compare(sizes[b], sizes[a]), cmp.Compare(a, b)) }
	names := slices.SortedFunc(maps.Keys(sizes), largestFirst)
	var parts []string
	for _, name := range names[:min(3, len(names))] {
		parts = append(parts, fmt.Sprintf("%s (%d KiB)", name, sizes[name]>>10))
	}
	return strings.Join(parts, ", "), ofValues > core.MaxSecretSize/4
}
