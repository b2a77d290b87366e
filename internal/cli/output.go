package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"

	"golang.org/x/term"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/cli/view"
	"github.com/belay/belay/release"
)

// The values of -o.
const (
	formatTable = "table"
	formatJSON  = "json"
	formatYAML  = "yaml"
)

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// interactive reports whether a person is there to ask.
func interactive() bool {
	return isTerminal(os.Stdin) && isTerminal(os.Stderr) && os.Getenv("CI") == ""
}

func (a *app) screen(file *os.File) view.Screen {
	screen := view.Screen{Writer: file}
	if os.Getenv("TERM") != "dumb" {
		screen.Width, screen.Height, _ = term.GetSize(int(file.Fd())) // a pipe has no size
	}
	screen.Colour = a.colour == "always" || (a.colour == "auto" && screen.Width > 0)
	return screen
}

// printResult prints to stdout: as JSON or YAML if that was asked for, and otherwise for people.
func printResult[T any](a *app, value T, forPeople func(view.Screen)) error {
	if a.output == formatTable {
		forPeople(a.screen(os.Stdout))
		return nil
	}
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	data = append(data, '\n')
	if a.output == formatYAML {
		data, err = yaml.JSONToYAML(data)
		if err != nil {
			return err
		}
	}
	_, err = os.Stdout.Write(data)
	return err
}

// eventPrinter returns a function that prints what each status changes, as typed events.
func (a *app) eventPrinter() func(release.Status) {
	var last release.Status
	return func(status release.Status) {
		for _, event := range view.Events(last, status) {
			a.printEvent(event)
		}
		last = status
	}
}

// printEvent prints one line of JSON, or one YAML document. An event holds only plain data, so it always encodes.
func (a *app) printEvent(event view.Event) {
	if a.output == formatYAML {
		document, _ := yaml.Marshal(event)
		fmt.Printf("---\n%s", document)
		return
	}
	line, _ := json.Marshal(event)
	fmt.Printf("%s\n", line)
}

var shellSafe = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// shellQuote makes s one word for a POSIX shell.
func shellQuote(s string) string {
	if shellSafe.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
