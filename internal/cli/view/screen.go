// Package view shows a status to people: as live progress, as a report, and as tables. All that it prints is cleaned
// first.
package view

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/belay/belay/internal/util/text"
)

// Screen is somewhere to print.
type Screen struct {
	io.Writer
	Colour bool
	// Width and Height are a terminal's. They are zero for a pipe.
	Width, Height int
}

// colour is the parameter of an ANSI escape sequence.
type colour string

const (
	plain  colour = ""
	bold   colour = "1"
	dim    colour = "2"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
	cyan   colour = "36"
)

// paint removes control characters from the line, and then colours it.
func (s Screen) paint(c colour, line string) string {
	line = text.Clean(line)
	if !s.Colour || c == plain {
		return line
	}
	return "\x1b[" + string(c) + "m" + line + "\x1b[0m"
}

func (s Screen) line(c colour, format string, args ...any) {
	fmt.Fprintln(s, s.paint(c, fmt.Sprintf(format, args...)))
}

// field prints lines under one label.
func (s Screen) field(label string, lines ...string) {
	for _, line := range lines {
		for part := range strings.SplitSeq(line, "\n") {
			fmt.Fprintf(s, "  %s %s\n", s.paint(dim, fmt.Sprintf("%-8s", label)), s.paint(plain, part))
			label = ""
		}
	}
}

// table prints aligned columns. The header is their names, separated by spaces.
func (s Screen) table(header string, rows [][]string) {
	table := tabwriter.NewWriter(s, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, strings.ReplaceAll(header, " ", "\t"))
	for _, row := range rows {
		for i, cell := range row {
			row[i] = text.Line(cell, 200)
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // a closed pipe has no reader to tell
}
