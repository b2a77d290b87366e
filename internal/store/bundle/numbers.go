package bundle

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/rules/manifest"
)

// Templates can tell an integer from a float: Helm gives them int64 for --set n=1000000, and float64, which
// prints as 1e+06, for the same number in a file. JSON cannot, so an Input writes every float with an exponent.

// MarshalJSON implements json.Marshaler.
func (in Input) MarshalJSON() ([]byte, error) {
	type plain Input // which has no MarshalJSON of its own
	return json.Marshal(plain(in.mapValues(markFloat)))
}

func markFloat(value any) any {
	if float, ok := value.(float64); ok {
		return json.Number(strconv.FormatFloat(float, 'e', -1, 64))
	}
	return value
}

func restoreNumber(value any) any {
	number, ok := value.(json.Number)
	if !ok {
		return value
	}
	if whole, err := number.Int64(); err == nil && !strings.ContainsAny(number.String(), ".e") {
		return whole
	}
	float, _ := number.Float64() // the decoder has checked its form
	return float
}

func (in Input) mapValues(change func(any) any) Input {
	out := Input{Source: in.Source, Notify: in.Notify, Values: manifest.MapLeaves(in.Values, change)}
	for _, fix := range in.Fixes {
		out.Fixes = append(out.Fixes, manifest.MapLeaves(fix, change))
	}
	return out
}
