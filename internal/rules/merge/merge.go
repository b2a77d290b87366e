// Package merge is Helm's three-way merge: it works out what a live object becomes when its manifest changes.
// It does no I/O.
package merge

import (
	"encoding/json"
	"reflect"
	"slices"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/belay/belay/internal/rules/manifest"
)

// Input is one object in its three forms.
type Input struct {
	// Earlier are the manifests that may have been applied before. What they set and Desired does not is removed.
	Earlier       []manifest.Object
	Desired, Live manifest.Object
	Schema        Schema
}

// ThreeWay returns the live object with the desired fields. It keeps what no manifest has set, such as defaults and
// other writers' fields. Its input stays as it is.
func ThreeWay(in Input) (manifest.Object, error) {
	numbered := Input{Desired: numberRepeats(in.Desired, in.Schema), Live: numberRepeats(in.Live, in.Schema)}
	numbered.Schema = in.Schema
	for _, earlier := range in.Earlier {
		numbered.Earlier = append(numbered.Earlier, numberRepeats(earlier, in.Schema))
	}
	merged, err := strategicMerge(numbered)
	if err != nil {
		return nil, err
	}
	return forgetNumbers(merged), nil
}

// ConfusesHelm reports whether Helm's own merge would fail, or come to another result than ThreeWay. That can be only
// where the entries of a list have one key.
func ConfusesHelm(in Input) bool {
	repeats := func(o manifest.Object) bool { return !reflect.DeepEqual(o, numberRepeats(o, in.Schema)) }
	if in.Schema == (Schema{}) || !repeats(in.Desired) && !slices.ContainsFunc(in.Earlier, repeats) {
		return false
	}
	helms, _ := strategicMerge(in)
	own, _ := ThreeWay(in)
	return !reflect.DeepEqual(helms, own)
}

func strategicMerge(in Input) (manifest.Object, error) {
	desired, err := in.Desired.MarshalJSON()
	if err != nil {
		return nil, err
	}
	live, err := in.Live.MarshalJSON()
	if err != nil {
		return nil, err
	}
	if len(in.Earlier) == 0 {
		in.Earlier = []manifest.Object{in.Desired}
	}
	for _, earlier := range in.Earlier {
		original, err := json.Marshal(earlier.Object)
		if err != nil {
			return nil, err
		}
		const overwrite = true
		patch, err := strategicpatch.CreateThreeWayMergePatch(original, desired, live, in.Schema, overwrite)
		if err != nil {
			return nil, err
		}
		live, err = strategicpatch.StrategicMergePatchUsingLookupPatchMeta(live, patch, in.Schema)
		if err != nil {
			return nil, err
		}
	}
	var fields map[string]any
	err = utiljson.Unmarshal(live, &fields)
	return manifest.Wrap(fields), err
}
