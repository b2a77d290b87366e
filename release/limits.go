package release

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Limits say how patient a run is. A nil field keeps the default, or the run's own value.
type Limits struct {
	Timeout     *Duration `json:"timeout,omitempty"`     // 5m for each step
	Grace       *Duration `json:"grace,omitempty"`       // 30s of trouble before a pause
	Settle      *Duration `json:"settle,omitempty"`      // 2s of uptime for a container with no readiness probe
	MaxAttempts *int      `json:"maxAttempts,omitempty"` // 5 failures before a pause
}

// Or fills each limit that is nil from the others.
func (l Limits) Or(others Limits) Limits {
	return Limits{
		Timeout:     cmp.Or(l.Timeout, others.Timeout),
		Grace:       cmp.Or(l.Grace, others.Grace),
		Settle:      cmp.Or(l.Settle, others.Settle),
		MaxAttempts: cmp.Or(l.MaxAttempts, others.MaxAttempts),
	}
}

// Validate reports a limit that makes no sense.
func (l Limits) Validate() error {
	switch {
	case l.Timeout != nil && *l.Timeout <= 0:
		return errors.New("the timeout must be positive, such as 5m")
	case l.Grace != nil && *l.Grace < 0, l.Settle != nil && *l.Settle < 0:
		return errors.New("grace and settle cannot be negative")
	case l.MaxAttempts != nil && *l.MaxAttempts < 1:
		return errors.New("max-attempts must be 1 or more")
	}
	return nil
}

// Duration is a time.Duration written in JSON as text, such as "1m30s".
type Duration time.Duration

// MarshalJSON implements json.Marshaler.
func (d Duration) MarshalJSON() ([]byte, error) { return json.Marshal(time.Duration(d).String()) }

// UnmarshalJSON implements json.Unmarshaler.
func (d *Duration) UnmarshalJSON(data []byte) error {
	var text string
	if err := json.Unmarshal(data, &text); err != nil {
		return fmt.Errorf(`%.40s is not a duration: write it as text, such as "5m"`, data)
	}
	return d.UnmarshalText([]byte(text))
}

// UnmarshalText reads what time.ParseDuration does, and also a number of days, such as 30d.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if number, isDays := strings.CutSuffix(string(text), "d"); isDays {
		if days, notWhole := strconv.ParseUint(number, 10, 16); notWhole == nil {
			parsed, err = time.Duration(days)*24*time.Hour, nil
		}
	}
	*d = Duration(parsed)
	return err
}
