// Package view prints a status for people, as live progress, as a report or as a table. It removes control sequences
// from everything that it prints.
package view

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode/utf8"

	"github.com/mitchellh/go-wordwrap"

	"github.com/belay/belay/internal/util/text"
)

// Screen is somewhere to print.
type Screen struct {
	io.Writer
	Colour bool
	// Width and Height are a terminal's. They are zero for a pipe.
	Width, Height int
	// Program is how suggested commands call Belay, if not by its name.
	Program string
	// isCramped is set if a report has no room to explain each choice.
	isCramped bool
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

// line wraps at words on a terminal.
func (s Screen) line(c colour, format string, args ...any) {
	for _, part := range wrap(fmt.Sprintf(format, args...), s.Width) {
		s.verbatim(c, part)
	}
}

// verbatim leaves a long line to the terminal, so that it can be copied.
func (s Screen) verbatim(c colour, line string) { fmt.Fprintln(s, s.paint(c, line)) }

// wrap breaks a text at words, unless the width is zero. What follows a quoted line's break is quoted too.
func wrap(lines string, width int) (wrapped []string) {
	const quote, narrowest = "│ ", 20
	for line := range strings.SplitSeq(text.Clean(lines), "\n") {
		if width < narrowest || utf8.RuneCountInString(line) < width {
			wrapped = append(wrapped, line)
			continue
		}
		rest, isQuoted := strings.CutPrefix(line, quote)
		for part := range strings.SplitSeq(wordwrap.WrapString(rest, uint(width-len(quote))), "\n") {
			if isQuoted {
				part = quote + part
			}
			wrapped = append(wrapped, part)
		}
	}
	return wrapped
}

// rows counts those that some output takes on the terminal.
func (s Screen) rows(output string) (rows int) {
	for line := range strings.Lines(text.Clean(output)) {
		rows += 1 + max(0, utf8.RuneCountInString(strings.TrimSuffix(line, "\n"))-1)/s.Width
	}
	return rows
}

// labelWidth is what a field's label takes, with the spaces around it.
const labelWidth = 11

// field prints lines under one label.
func (s Screen) field(label string, lines ...string) {
	var parts []string
	for _, line := range lines {
		parts = append(parts, wrap(line, max(0, s.Width-max(labelWidth, len(label)+3)))...)
	}
	s.verbatimField(label, parts...)
}

func (s Screen) verbatimField(label string, lines ...string) {
	for _, line := range lines {
		fmt.Fprintf(s, "  %s %s\n", s.paint(dim, fmt.Sprintf("%-8s", label)), s.paint(plain, line))
		label = strings.Repeat(" ", len(label))
	}
}

// table prints aligned columns. The header is their names, separated by spaces. On a terminal a row is one line: the
// spare columns go, first to last, until the last column has some room, and then the end is cut.
func (s Screen) table(header string, rows [][]string, spare ...string) {
	const leastForLast = 30
	rows = slices.Insert(rows, 0, strings.Fields(header))
	lines := aligned(rows)
	for _, name := range spare {
		lastBegins := strings.LastIndex(lines[0], " ") + 1
		isWider := func(line string) bool { return utf8.RuneCountInString(line) >= s.Width }
		if s.Width == 0 || lastBegins+leastForLast < s.Width || !slices.ContainsFunc(lines, isWider) {
			break
		}
		column := slices.Index(rows[0], name)
		for i, row := range rows {
			rows[i] = slices.Delete(row, column, column+1)
		}
		lines = aligned(rows)
	}
	for _, line := range lines {
		if runes := []rune(line); s.Width > 1 && len(runes) >= s.Width {
			line = string(runes[:s.Width-2]) + "…"
		}
		fmt.Fprintln(s, line)
	}
}

func aligned(rows [][]string) []string {
	var written strings.Builder
	table := tabwriter.NewWriter(&written, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = text.Line(cell, 200)
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // it writes to memory
	return strings.Split(strings.TrimSuffix(written.String(), "\n"), "\n")
}
