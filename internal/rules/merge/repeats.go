package merge

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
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
	changeMergedLists(numbered.Object, schema, numberEntries)
	return numbered
}

// WithoutExactRepeats returns a copy in which no merged list has the very same entry twice.
func WithoutExactRepeats(o manifest.Object, schema Schema) manifest.Object {
	o = o.DeepCopy()
	changeMergedLists(o.Object, schema, func(list []any, _ string) (distinct []any) {
		for _, entry := range list {
			if !slices.ContainsFunc(distinct, func(kept any) bool { return reflect.DeepEqual(kept, entry) }) {
				distinct = append(distinct, entry)
			}
		}
		return distinct
	})
	return o
}

// changeMergedLists passes each list that has entries and is merged by a key through change, in place.
func changeMergedLists(fields map[string]any, schema Schema, change func(list []any, key string) []any) {
	for name, value := range fields {
		switch value := value.(type) {
		case map[string]any:
			changeMergedLists(value, schema.ofMap(name), change)
		case []any:
			ofEntry, how := schema.ofList(name)
			if how.GetPatchMergeKey() == "" || len(value) == 0 {
				continue
			}
			for _, entry := range manifest.Maps(fields, name) {
				changeMergedLists(entry, ofEntry, change)
			}
			fields[name] = change(value, how.GetPatchMergeKey())
		}
	}
}

func numberEntries(list []any, key string) []any {
	seen := map[string]int{}
	for _, item := range list {
		entry, isMap := item.(map[string]any)
		if !isMap {
			continue
		}
		written, _ := json.Marshal(entry[key]) // it came from JSON
		id := string(written)
		if seen[id] > 0 || entry[key] == nil { // an entry with no key cannot be merged either
			entry[key] = fmt.Sprintf("%s%d %s", numberMark, seen[id], id)
		}
		seen[id]++
	}
	return list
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
