package merge

import (
	"encoding/json"
	"fmt"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/belay/belay/internal/rules/manifest"
)

// A strategic merge takes the entries of a list that have the same key for one. But one port may be there for TCP and
// for UDP, or under two names. So for the time of the merge, each later entry has a number in its key.

const numberMark = "\x00repeat "

// numberRepeats returns a copy in which each entry of a merged list has a key of its own.
func numberRepeats(o manifest.Object, schema Schema) manifest.Object {
	numbered := o.DeepCopy()
	numberFields(numbered.Object, schema)
	return numbered
}

func numberFields(fields map[string]any, schema Schema) {
	for name, value := range fields {
		switch value := value.(type) {
		case map[string]any:
			numberFields(value, schema.ofMap(name))
		case []any:
			ofEntry, how := schema.ofList(name)
			if key := how.GetPatchMergeKey(); key != "" {
				numberEntries(manifest.Maps(fields, name), key, ofEntry)
			}
		}
	}
}

func numberEntries(entries []map[string]any, key string, schema Schema) {
	seen := map[string]int{}
	for _, entry := range entries {
		numberFields(entry, schema)
		written, _ := json.Marshal(entry[key]) // it came from JSON
		id := string(written)
		if seen[id] > 0 || entry[key] == nil { // an entry with no key cannot be merged either
			entry[key] = fmt.Sprintf("%s%d %s", numberMark, seen[id], id)
		}
		seen[id]++
	}
}

// forgetNumbers undoes numberRepeats.
func forgetNumbers(o manifest.Object) manifest.Object {
	return manifest.Wrap(manifest.MapLeaves(o.Object, func(value any) any {
		text, _ := value.(string)
		numbered, isNumbered := strings.CutPrefix(text, numberMark)
		if !isNumbered {
			return value
		}
		_, id, _ := strings.Cut(numbered, " ")
		var key any
		_ = utiljson.Unmarshal([]byte(id), &key) // numberEntries wrote it
		return key
	}))
}
