package console

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/belay/belay/release"
)

// The size of a plot, in its own units.
const plotWidth, plotHeight, plotMargin = 300.0, 80.0, 6.0

// plot is a check's values, laid out for an SVG.
type plot struct {
	Name string
	// Line is the points of a polyline, and Limits are the heights of the check's limits.
	Line   string
	Limits []float64
	// Marks are the values beyond the limits, and the last one.
	Marks []mark
	// Summary says the same in words.
	Summary string
	Fails   bool
}

type mark struct {
	X, Y  float64
	Fails bool
}

func plotOf(series release.CheckSeries) plot {
	p := plot{Name: series.Name, Summary: "No value yet."}
	points := series.Points
	if len(points) == 0 {
		return p
	}
	last := points[len(points)-1]
	var limits []float64
	var rule []string
	if series.Min != nil {
		limits = append(limits, *series.Min)
		rule = append(rule, "at least "+number(*series.Min))
	}
	if series.Max != nil {
		limits = append(limits, *series.Max)
		rule = append(rule, "at most "+number(*series.Max))
	}
	least, most := last.Value, last.Value
	for _, point := range points {
		least, most = min(least, point.Value), max(most, point.Value)
	}
	p.Summary = fmt.Sprintf("Last %s, and from %s to %s. It must be %s.",
		number(last.Value), number(least), number(most), strings.Join(rule, " and "))
	for _, limit := range limits {
		least, most = min(least, limit), max(most, limit)
	}
	height := func(value float64) float64 { return plotHeight - scale(value, least, most, plotHeight) }
	for _, limit := range limits {
		p.Limits = append(p.Limits, height(limit))
	}
	for i, point := range points {
		x := scale(point.At.Sub(points[0].At).Seconds(), 0, last.At.Sub(points[0].At).Seconds(), plotWidth)
		p.Line += fmt.Sprintf("%g,%g ", x, height(point.Value))
		p.Fails = series.Min != nil && point.Value < *series.Min || series.Max != nil && point.Value > *series.Max
		if p.Fails || i == len(points)-1 {
			p.Marks = append(p.Marks, mark{x, height(point.Value), p.Fails})
		}
	}
	return p
}

// scale places a value within a length, or in its middle if there is no range.
func scale(value, least, most, length float64) float64 {
	if most == least {
		return length / 2
	}
	return math.Round(10*(plotMargin+(value-least)/(most-least)*(length-2*plotMargin))) / 10
}

func number(value float64) string { return strconv.FormatFloat(value, 'g', 4, 64) }
