package fleet

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// Amount is a number of members, or a percentage of them.
type Amount struct {
	N       int
	Percent bool
}

// Of is the amount among total members. A percentage is rounded up.
func (a Amount) Of(total int) int {
	if a.Percent {
		return (total*a.N + 99) / 100
	}
	return a.N
}

func (a Amount) String() string {
	if a.Percent {
		return strconv.Itoa(a.N) + "%"
	}
	return strconv.Itoa(a.N)
}

// MarshalJSON implements json.Marshaler.
func (a Amount) MarshalJSON() ([]byte, error) { return json.Marshal(a.String()) }

// UnmarshalJSON implements json.Unmarshaler.
func (a *Amount) UnmarshalJSON(data []byte) error {
	digits, percent := strings.CutSuffix(strings.Trim(string(data), `"`), "%")
	n, err := strconv.Atoi(digits)
	if err != nil || n < 0 || percent && n > 100 {
		return fmt.Errorf("%.40s is neither a number of members nor a percentage from 0%% to 100%%", data)
	}
	*a = Amount{N: n, Percent: percent}
	return nil
}
