// Package metric has the rules for checks of metrics: which are valid, and what their results lead to. It does no I/O.
package metric

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/util/pem"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

const (
	defaultEvery    = 15 * time.Second
	defaultFailures = 3
	leastEvery      = 100 * time.Millisecond
	// mostRemembered is how many of the latest values the evidence has.
	mostRemembered = 10
	mostPoints     = 120
)

// Validate says which field of a check is wrong, and how.
func Validate(c release.Check) (field string, _ error) {
	switch {
	case c.Name == "":
		return "name", errors.New("a check needs a name")
	case strings.TrimSpace(c.Query) == "":
		return "query", errors.New("a check needs a query")
	case c.Min == nil && c.Max == nil:
		return "max", errors.New("a check needs a max, a min or both")
	case c.Min != nil && c.Max != nil && *c.Min > *c.Max:
		return "min", errors.New("min is above max, so no value could pass")
	case c.Every != 0 && time.Duration(c.Every) < leastEvery:
		return "every", fmt.Errorf("every must be at least %s", leastEvery)
	case c.Failures < 0:
		return "failures", errors.New("failures must be 1 or more")
	}
	return "prometheus", validateServer(c.Prometheus)
}

func validateServer(p release.Prometheus) error {
	address, _ := url.Parse(p.URL) // one that does not parse is no HTTP URL
	switch {
	case (p.URL == "") == (p.Service == nil):
		return errors.New("prometheus needs either a url or a service")
	case p.Service != nil && (p.Service.Name == "" || p.Service.Port < 1):
		return errors.New("a service needs a name and a port")
	case p.Service == nil && !text.IsHTTPURL(p.URL):
		return errors.New("the url must start with http:// or https://")
	case address.User != nil:
		return errors.New("the url is kept with the run, so it may have no password; use tokenFrom")
	case p.TokenFrom != nil && p.TokenFrom.Secret == "":
		return errors.New("tokenFrom needs a secret")
	}
	_, err := pem.Authorities(p.CABundle)
	return err
}

// Every is how often the check is made.
func Every(c release.Check) time.Duration { return cmp.Or(time.Duration(c.Every), defaultEvery) }

var placeholder = regexp.MustCompile(`\$(namespace|release)\b|\$\{(namespace|release)\}`)

// Query is the check's query for one release. Neither name can have a character that PromQL would need escaped.
func Query(c release.Check, of run.Ref) string {
	return placeholder.ReplaceAllStringFunc(strings.TrimSpace(c.Query), func(found string) string {
		if strings.Contains(found, "namespace") {
			return of.Namespace
		}
		return of.Release
	})
}

// Series is one value of a query's result. Labels is empty for one that has none.
type Series struct {
	Labels string
	Value  float64
}

// Tally is how one check has gone so far.
type Tally struct {
	// Values are the latest, as text. Failures counts those in a row that were beyond the limits.
	Values   []string `json:"values,omitempty"`
	Failures int      `json:"failures,omitempty"`
	// Unknown says why the latest query has given no value, or is empty.
	Unknown string `json:"unknown,omitempty"`
	// Points are the values of the whole soak, for a plot.
	Points []release.CheckPoint `json:"points,omitempty"`
}

// withPoint adds a value. When there is no room, the older half is thinned out.
func withPoint(c release.Check, points []release.CheckPoint, latest release.CheckPoint) []release.CheckPoint {
	latest.Value = max(-math.MaxFloat32, min(latest.Value, math.MaxFloat32)) // JSON has no infinity
	if len(points) < mostPoints {
		return append(slices.Clone(points), latest)
	}
	worseFirst := func(a, b release.CheckPoint) int { return cmp.Compare(excess(c, b.Value), excess(c, a.Value)) }
	var thinned []release.CheckPoint
	for pair := range slices.Chunk(points[:mostPoints/2], 2) {
		thinned = append(thinned, slices.MinFunc(pair, worseFirst))
	}
	return append(append(thinned, points[mostPoints/2:]...), latest)
}

// Take takes in a query's result. The series that is worst off stands for all.
func (t Tally) Take(c release.Check, result []Series, now time.Time) Tally {
	var shown *Series
	hasGap := false
	for _, series := range result {
		switch {
		case math.IsNaN(series.Value):
			hasGap = true
		case shown == nil || excess(c, series.Value) > excess(c, shown.Value):
			shown = &series
		}
	}
	fails := shown != nil && excess(c, shown.Value) > 0
	switch {
	case len(result) == 0:
		return t.Without("the query has no data")
	case hasGap && !fails:
		return t.Without("the query's value is not a number, as when it divides by zero")
	case fails:
		t.Failures++
	default:
		t.Failures = 0
	}
	t.Unknown = ""
	t.Points = withPoint(c, t.Points, release.CheckPoint{At: now, Value: shown.Value})
	latest := t.Values[max(0, len(t.Values)+1-mostRemembered):]
	t.Values = append(slices.Clone(latest), strings.TrimSpace(number(shown.Value)+" "+shown.Labels))
	return t
}

// Without takes in a query that has given no value. That is no pass, and so ends no row of failures.
func (t Tally) Without(why string) Tally {
	t.Unknown = why
	return t
}

// excess is how far a value is beyond the limits. Within them, it is not positive.
func excess(c release.Check, value float64) float64 {
	most := math.Inf(-1)
	if c.Max != nil {
		most = value - *c.Max
	}
	if c.Min != nil {
		most = max(most, *c.Min-value)
	}
	return most
}

// number has six digits, or all that come before the point.
func number(value float64) string {
	if size := math.Abs(value); size >= 1e6 && size < 1e18 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', 6, 64)
}

// Holds reports whether the latest query has passed.
func (t Tally) Holds() bool { return len(t.Values) > 0 && t.Failures == 0 && t.Unknown == "" }

// Trouble says what is wrong with a check, if anything is.
func (t Tally) Trouble(c release.Check, of run.Ref) (_ trouble.Trouble, isWrong bool) {
	var found trouble.Trouble
	switch {
	case t.Unknown != "":
		found = trouble.New(trouble.Transient, "CheckUnknown", "%s; the query is %s", t.Unknown, Query(c, of))
	case t.Failures == 0:
		return found, false
	default:
		found = trouble.New(trouble.Transient, "CheckFailed", "it must be %s, and was %s; the query is %s",
			limits(c), strings.Join(t.Values, ", "), Query(c, of))
	}
	if t.Unknown == "" && t.Failures >= cmp.Or(c.Failures, defaultFailures) {
		found.Kind = trouble.Final
	}
	found.Object = "check " + c.Name
	found.Attempts = t.Failures
	return found, true
}

func limits(c release.Check) string {
	var parts []string
	if c.Min != nil {
		parts = append(parts, "at least "+number(*c.Min))
	}
	if c.Max != nil {
		parts = append(parts, "at most "+number(*c.Max))
	}
	return strings.Join(parts, " and ")
}
