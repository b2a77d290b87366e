package policy

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

func at(text string) time.Time {
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil {
		panic(err)
	}
	return parsed
}

func recurring(schedule string, duration time.Duration, zone string) Freeze {
	return Freeze{Schedule: schedule, Duration: release.Duration(duration), TimeZone: zone}
}

func TestWhenAFreezeIsInForce(t *testing.T) {
	const over, endless = "", "0001-01-01T00:00:00Z"
	weekend := recurring("0 17 * * FRI", 63*time.Hour, "Europe/Berlin")
	nightly := recurring("30 2 * * *", time.Hour, "Europe/Berlin")
	dated := Freeze{From: moment{at("2026-12-20T00:00:00Z")}, Until: moment{at("2027-01-04T00:00:00Z")}}
	for name, row := range map[string]struct {
		freeze     Freeze
		now, until string
	}{
		"a second before it begins": {weekend, "2026-01-09T15:59:59Z", over},
		"as it begins":              {weekend, "2026-01-09T16:00:00Z", "2026-01-12T08:00:00+01:00"},
		"in its last second":        {weekend, "2026-01-12T06:59:59.5Z", "2026-01-12T08:00:00+01:00"},
		"as it ends":                {weekend, "2026-01-12T07:00:00Z", over},
		"in summer time":            {weekend, "2026-07-03T15:00:00Z", "2026-07-06T08:00:00+02:00"},
		"the clocks go forward":     {weekend, "2026-03-29T12:00:00Z", "2026-03-30T09:00:00+02:00"},
		"the clocks go back":        {weekend, "2026-10-25T12:00:00Z", "2026-10-26T07:00:00+01:00"},

		"its start is skipped":         {nightly, "2026-03-29T01:45:00Z", "2026-03-29T04:30:00+02:00"},
		"its start comes twice, first": {nightly, "2026-10-25T00:45:00Z", "2026-10-25T02:30:00+01:00"},
		"its start comes twice, again": {nightly, "2026-10-25T01:45:00Z", over},
		"its start is skipped in New York": {
			recurring("30 2 * * *", time.Hour, "America/New_York"), "2026-03-08T07:45:00Z", "2026-03-08T04:30:00-04:00",
		},
		"midnight is skipped": {
			recurring("0 0 * * SUN", 24*time.Hour, "America/Santiago"), "2026-09-06T15:00:00Z",
			"2026-09-07T01:00:00-03:00",
		},
		"it is Friday only in its own zone": {
			recurring("0 0 * * FRI", time.Hour, "Pacific/Auckland"), "2026-01-08T11:30:00Z",
			"2026-01-09T01:00:00+13:00",
		},
		"the zone is UTC by default": {
			recurring("0 17 * * 5", time.Hour, ""), "2026-01-09T18:30:00+01:00", "2026-01-09T18:00:00Z",
		},

		"stretches that touch are one": {
			recurring("0 0 * * SAT,SUN", 24*time.Hour, ""), "2026-01-10T01:00:00Z", "2026-01-12T00:00:00Z",
		},
		"stretches that always overlap": {recurring("0 * * * *", 2*time.Hour, ""), "2026-01-10T01:00:00Z", endless},
		"either kind of day counts": {
			recurring("0 0 1 * MON", time.Hour, ""), "2026-01-01T00:30:00Z", "2026-01-01T01:00:00Z",
		},

		"before from":   {dated, "2026-12-19T23:59:59Z", over},
		"at from":       {dated, "2026-12-20T00:00:00Z", "2027-01-04T00:00:00Z"},
		"at until":      {dated, "2027-01-04T00:00:00Z", over},
		"with no from":  {Freeze{Until: dated.Until}, "2020-01-01T00:00:00Z", "2027-01-04T00:00:00Z"},
		"with no until": {Freeze{From: dated.From}, "2040-01-01T00:00:00Z", endless},
	} {
		t.Run(name, func(t *testing.T) {
			row.freeze.Name, row.freeze.Namespaces = "one", Namespaces{"prod*"}
			rules := Rules{Freezes: []Freeze{row.freeze}}
			require.NoError(t, rules.Check(func(_ []any, format string, args ...any) error {
				return fmt.Errorf(format, args...)
			}))
			until := over
			for _, inForce := range rules.FreezesAt("prod-eu", at(row.now)) {
				until = inForce.Until.Format(time.RFC3339)
			}
			require.Equal(t, row.until, until)
			require.Empty(t, rules.FreezesAt("preprod", at(row.now)))
		})
	}
}

// A freeze that is in force must stay so until the end that it has named, from whichever instant it is asked.
func TestAFreezeHoldsUntilTheEndThatItNames(t *testing.T) {
	for zone, change := range map[string]string{
		"Europe/Berlin": "2026-03-29T01:00:00Z", "Europe/London": "2026-10-25T01:00:00Z",
		"America/New_York": "2026-03-08T07:00:00Z", "America/Chicago": "2026-11-01T07:00:00Z",
		"America/Santiago": "2026-09-06T04:00:00Z", "Australia/Lord_Howe": "2026-10-03T15:30:00Z",
	} {
		for _, schedule := range []string{"0 0 * * *", "30 1 * * *", "0 2 * * *", "15 2 * * SUN", "0 3 * * *"} {
			f := recurring(schedule, 3*time.Hour, zone)
			f.Namespaces = Namespaces{"*"}
			var frozenFor time.Duration
			var until time.Time
			const step = 15 * time.Minute
			for offset := -10 * time.Hour; offset < 10*time.Hour; offset += step {
				now := at(change).Add(offset)
				inForce := Rules{Freezes: []Freeze{f}}.FreezesAt("prod", now)
				require.True(t, len(inForce) > 0 || !now.Before(until), "%s %s at %s", zone, schedule, now)
				if len(inForce) > 0 {
					frozenFor, until = frozenFor+step, inForce[0].Until
				}
			}
			require.GreaterOrEqual(t, frozenFor, 3*time.Hour, "%s %s", zone, schedule)
		}
	}
}
