package cli

import (
	"encoding/json"
	"fmt"
	"os"

	"golang.org/x/term"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/cli/view"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// The values of -o.
const (
	formatTable    = "table"
	formatJSON     = "json"
	formatYAML     = "yaml"
	formatMarkdown = "markdown"
	formatCSV      = "csv"
)

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// interactive reports whether a person is there to ask.
func interactive() bool {
	return isTerminal(os.Stdin) && isTerminal(os.Stderr) && os.Getenv("CI") == ""
}

func (a *app) screen(file *os.File) view.Screen {
	if a.asHelm {
		file = os.Stderr
	}
	screen := view.Screen{Writer: asText(file), Program: a.program}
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
	return a.printData(data, "")
}

// printDocument is printResult for what can also be Markdown.
func printDocument[T any](a *app, value T, forPeople func(view.Screen, T), asMarkdown func(view.Markdown, T)) error {
	if a.output == formatMarkdown {
		asMarkdown(view.Markdown{Writer: asText(os.Stdout)}, value)
		return nil
	}
	return printResult(a, value, func(screen view.Screen) { forPeople(screen, value) })
}

// printData prints JSON, or the same as YAML after the separator.
func (a *app) printData(data []byte, separator string) error {
	printed := append(jsonAsText(data), '\n')
	if a.output != formatYAML {
		_, err := os.Stdout.Write(printed)
		return err
	}
	asYAML, err := yaml.JSONToYAML(data)
	if err != nil {
		return err
	}
	// YAML could not show a runner's command as text, but JSON is YAML too.
	if !onRunner() || text.WithoutRunnerCommands(string(asYAML)) == string(asYAML) {
		printed = asYAML
	}
	_, err = fmt.Printf("%s%s", separator, printed)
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

// printEvent prints one line of JSON, or one YAML document.
func (a *app) printEvent(event view.Event) {
	line, _ := json.Marshal(event) // an event holds only plain data
	_ = a.printData(line, "---\n") // a closed pipe has no reader to tell
}
