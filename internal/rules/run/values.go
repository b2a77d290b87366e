package run

import (
	"fmt"
	"strings"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// DottedKey refuses values that were typed as for --set, such as {"image.tag": 2}, since no template would read them.
// A key that the known values have is meant, as grafana.ini is.
func DottedKey(typed, known release.Values) error {
	var first string
	//workflowcheck:ignore
	for key := range typed { // the least one, whatever the order
		if _, isKnown := known[key]; strings.Contains(key, ".") && !isKnown && (first == "" || key < first) {
			first = key
		}
	}
	if first == "" {
		return nil
	}
	outer, inner, _ := strings.Cut(text.Line(first, 100), ".")
	return fmt.Errorf("the key %q has a dot, and would be taken as one name; nest it, as in {%q: {%q: …}}",
		outer+"."+inner, outer, inner)
}
