package policy

import (
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // a freeze must be the same on a machine that has no time zones installed

	"github.com/robfig/cron/v3"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Freeze either recurs, with a Schedule, or is dated.
type Freeze struct {
	Name       string     `json:"name"`
	Namespaces Namespaces `json:"namespaces"`

	// Schedule says when it begins, by the clocks of TimeZone. Duration is elapsed time, whatever those clocks do.
	Schedule string           `json:"schedule"`
	Duration release.Duration `json:"duration"`
	TimeZone string           `json:"timeZone"`

	// From is part of the freeze, and Until is not. One of the two may be left out.
	From  moment `json:"from"`
	Until moment `json:"until"`
}

// moment is a time that explains how it is to be written.
type moment struct{ time.Time }

// UnmarshalJSON implements json.Unmarshaler.
func (m *moment) UnmarshalJSON(data []byte) error {
	if err := m.Time.UnmarshalJSON(data); err != nil {
		return fmt.Errorf(`%.40s is not a time with its offset, such as "2026-12-20T00:00:00+01:00"`, data)
	}
	return nil
}

// FreezesAt lists those that are in force for a namespace.
func (r Rules) FreezesAt(namespace string, now time.Time) (inForce []release.Freeze) {
	for _, f := range r.Freezes {
		if !f.Namespaces.Include(namespace) {
			continue
		}
		if window, exists := f.Next(now); exists && !window.From.After(now) {
			inForce = append(inForce, release.Freeze{Name: f.Name, Until: window.Until})
		}
	}
	return inForce
}

// Planned lists those that are not over, for a namespace or for all if that is empty.
func (r Rules) Planned(namespace string, now time.Time) (planned []release.PlannedFreeze) {
	for _, f := range r.Freezes {
		if window, exists := f.Next(now); exists && (namespace == "" || f.Namespaces.Include(namespace)) {
			planned = append(planned, release.PlannedFreeze{
				Name: f.Name, Namespaces: f.Namespaces, Recurs: f.Schedule != "",
				IsInForce: !window.From.After(now), From: window.From, Until: window.Until,
			})
		}
	}
	return planned
}

// Window is one stretch of a freeze. A zero time stands for no bound.
type Window struct{ From, Until time.Time }

// mostJoined bounds the search for the end of a schedule whose every start falls within the stretch before it.
const mostJoined = 10_000

// Next is the window that is in force, or else the one to come. Stretches that overlap or touch are one window.
func (f Freeze) Next(now time.Time) (_ Window, exists bool) {
	if f.Schedule == "" {
		return Window{f.From.Time, f.Until.Time}, f.Until.IsZero() || now.Before(f.Until.Time)
	}
	zone, _ := time.LoadLocation(f.TimeZone) // both have been checked
	schedule, _ := schedules.Parse(f.Schedule)
	duration := time.Duration(f.Duration)

	// The schedule is asked only about what the clocks show, as if that were UTC. In a real zone, it would pass over a
	// start in the hour that daylight saving skips. No clock is a day behind UTC.
	shown := now.UTC().Add(-duration - 24*time.Hour)
	var window Window
	for joined := 0; joined < mostJoined; {
		if shown = schedule.Next(shown); shown.IsZero() {
			return window, joined > 0
		}
		start := instantOf(shown, zone)
		end := start.Add(duration)
		switch {
		case !end.After(now):
			continue
		case joined == 0:
			window.From = start
		case start.After(window.Until):
			return window, true
		}
		if joined++; end.After(window.Until) {
			window.Until = end
		}
	}
	return Window{From: window.From}, true
}

// instantOf is when the zone's clocks first show that time. One that they skip is read as if they had not been put
// forward yet, as RFC 5545 has it for calendars. time.Date promises neither.
func instantOf(shown time.Time, zone *time.Location) time.Time {
	byOffsetAt := func(when time.Time) (_ time.Time, isShownThen bool) {
		_, offset := when.In(zone).Zone()
		instant := shown.Add(-time.Duration(offset) * time.Second).In(zone)
		_, actual := instant.Zone()
		return instant, actual == offset
	}
	early, isEarly := byOffsetAt(shown.Add(-24 * time.Hour))
	if late, isLate := byOffsetAt(shown.Add(24 * time.Hour)); isLate && !isEarly {
		return late
	}
	return early
}

// schedules are read as a CronJob's are.
var schedules = cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow)

func checkFreezes(freezes []Freeze, at ErrorAt) error {
	named := map[string]bool{}
	for i, f := range freezes {
		if named[f.Name] {
			return at([]any{i, "name"}, "there are two freezes named %q", f.Name)
		}
		named[f.Name] = true
		if err := f.check(at.within(i)); err != nil {
			return err
		}
	}
	return nil
}

func (f Freeze) check(at ErrorAt) error {
	recurs := f.Schedule != "" || f.Duration != 0
	isDated := !f.From.IsZero() || !f.Until.IsZero()
	switch {
	case f.Name == "" || f.Name != text.Line(f.Name, 100):
		return at.key("name", "a freeze needs a name, of one line and at most 100 characters")
	case len(f.Namespaces) == 0:
		return at.key("namespaces", `the freeze %s needs namespaces; ["*"] means all`, f.Name)
	case recurs == isDated:
		return at(nil, "the freeze %s needs either schedule and duration, or from and until", f.Name)
	case isDated && f.TimeZone != "":
		return at.key("timeZone", "timeZone is only for a schedule; from and until have their own offsets")
	case isDated && !f.Until.IsZero() && !f.Until.After(f.From.Time):
		return at.key("until", "until must be later than from")
	}
	if err := f.Namespaces.check(at.within("namespaces")); err != nil || isDated {
		return err
	}
	return f.checkSchedule(at)
}

func (f Freeze) checkSchedule(at ErrorAt) error {
	if _, err := time.LoadLocation(f.TimeZone); err != nil || f.TimeZone == "Local" {
		return at.key("timeZone", "%.80q is not a time zone; give one such as Europe/Berlin or UTC", f.TimeZone)
	}
	if len(strings.Fields(f.Schedule)) != 5 || strings.Contains(f.Schedule, "TZ=") {
		return at.key("schedule", `a schedule has five fields: minute, hour, day of the month, month and day of `+
			`the week, such as "0 17 * * FRI"`)
	}
	schedule, err := schedules.Parse(f.Schedule)
	leapYear := time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)
	switch {
	case err != nil:
		why, _, _ := strings.Cut(err.Error(), ": strconv.")
		return at.key("schedule", "the schedule is not valid: %s", why)
	case schedule.Next(leapYear).IsZero():
		return at.key("schedule", "the schedule names a day that no year has")
	case f.Duration <= 0:
		return at.key("duration", "the freeze %s needs a duration, such as 63h", f.Name)
	default:
		return nil
	}
}
