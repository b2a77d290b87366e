package policy

import (
	"cmp"
	"time"

	"github.com/belay/belay/release"
)

// Reminders say when people are told again of something that waits for them.
type Reminders struct {
	After release.Duration `json:"after"`
	// Every is zero if there is only one reminder.
	Every release.Duration `json:"every"`
}

func (r *Reminders) check(at ErrorAt) error {
	const least = release.Duration(time.Second)
	switch {
	case r == nil:
		return nil
	case r.After < least:
		return at.key("after", "reminders need after, which says when the first is sent, such as 30m")
	case r.Every != 0 && r.Every < least:
		return at.key("every", "every must be a second or more, such as 4h; leave it out for a single reminder")
	default:
		return nil
	}
}

// IsDue reports whether it is time for a reminder of a wait. last is when the latest was sent, or zero.
func (r Reminders) IsDue(waitsSince, last, now time.Time) bool {
	if last.IsZero() {
		return now.Sub(waitsSince) >= time.Duration(r.After)
	}
	return r.Every > 0 && now.Sub(last) >= time.Duration(r.Every)
}

// LookEvery is how often to look for waits, so that no reminder is much too late.
func (r Reminders) LookEvery() time.Duration {
	shortest := time.Duration(min(r.After, cmp.Or(r.Every, r.After)))
	return min(max(shortest/4, time.Second), time.Minute)
}
