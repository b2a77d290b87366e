package bundle

import (
	"encoding/base64"
	"encoding/json"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/internal/rules/manifest"
)

// Templates can tell an integer from a float: Helm gives them int64 for --set n=1000000, and float64, which
// prints as 1e+06, for the same number in a file. JSON cannot, so an Input writes every float with an exponent.
// Nor can JSON hold the bytes of --set-file that are not UTF-8, so an Input writes those in base64, after a mark.

const binaryMark = "\x00base64 "

// MarshalJSON implements json.Marshaler.
func (in Input) MarshalJSON() ([]byte, error) {
	type plain Input // which has no MarshalJSON of its own
	return json.Marshal(plain(in.mapValues(markValue)))
}

func markValue(value any) any {
	switch value := value.(type) {
	case float64:
		return json.Number(strconv.FormatFloat(value, 'e', -1, 64))
	case string:
		if !utf8.ValidString(value) || strings.HasPrefix(value, binaryMark) {
			return binaryMark + base64.StdEncoding.EncodeToString([]byte(value))
		}
	}
	return value
}

func restoreValue(value any) any {
	switch value := value.(type) {
	case json.Number:
		return restoreNumber(value)
	case string:
		if encoded, isBinary := strings.CutPrefix(value, binaryMark); isBinary {
			decoded, _ := base64.StdEncoding.DecodeString(encoded) // markValue wrote it
			return string(decoded)
		}
	}
	return value
}

func restoreNumber(number json.Number) any {
	if whole, err := number.Int64(); err == nil && !strings.ContainsAny(number.String(), ".e") {
		return whole
	}
	float, _ := number.Float64() // the decoder has checked its form
	return float
}

func (in Input) mapValues(change func(any) any) Input {
	out := Input{
		Source:    in.Source,
		Sensitive: in.Sensitive,
		Notify:    in.Notify,
		Approval:  in.Approval,
		Values:    manifest.MapLeaves(in.Values, change),
	}
	for _, fix := range in.Fixes {
		out.Fixes = append(out.Fixes, manifest.MapLeaves(fix, change))
	}
	return out
}
