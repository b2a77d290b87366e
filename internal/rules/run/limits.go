package run

import (
	"time"

	"github.com/belay/belay/release"
)

// Limits are release.Limits with every default filled in.
type Limits struct {
	Timeout     time.Duration `json:"timeout"`
	Grace       time.Duration `json:"grace"`
	Settle      time.Duration `json:"settle"`
	MaxAttempts int           `json:"maxAttempts"`
}

// DefaultHistoryMax is how many revisions the command line and a fleet keep. It is Helm's default.
const DefaultHistoryMax = 10

// DefaultLimits apply where a run sets none.
func DefaultLimits() Limits {
	return Limits{Timeout: 5 * time.Minute, Grace: 30 * time.Second, Settle: 2 * time.Second, MaxAttempts: 5}
}

// With returns the limits, changed where given says so.
func (l Limits) With(given release.Limits) Limits {
	if given.Timeout != nil {
		l.Timeout = time.Duration(*given.Timeout)
	}
	if given.Grace != nil {
		l.Grace = time.Duration(*given.Grace)
	}
	if given.Settle != nil {
		l.Settle = time.Duration(*given.Settle)
	}
	if given.MaxAttempts != nil {
		l.MaxAttempts = *given.MaxAttempts
	}
	return l
}
