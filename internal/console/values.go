package console

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// firstIsAssignment looks at the first line that is neither blank nor a comment.
var firstIsAssignment = regexp.MustCompile(`\A(\s*#.*\n)*\s*[^\s:#{=]+[ \t]*=`)

// parseValues takes YAML, or lines of key=value as for --set.
func parseValues(typed string) (release.Values, error) {
	typed = strings.ReplaceAll(typed, "\r\n", "\n")
	parse := parseAssignments
	if !firstIsAssignment.MatchString(typed) {
		parse = parseYAML
	}
	values, err := parse(typed)
	if err == nil && len(values) == 0 {
		err = errors.New("there are none")
	}
	if err != nil {
		return nil, problem{http.StatusUnprocessableEntity, "The values cannot be read",
			"Give YAML, or a line of key=value for each: " + text.Line(err.Error(), 400)}
	}
	return values, nil
}

func parseYAML(typed string) (release.Values, error) {
	values, _, err := source.Values(source.ValueFlags{ValueFiles: []string{"-"}}, strings.NewReader(typed))
	if err != nil {
		return nil, errors.New(strings.Replace(err.Error(), "-:", "line ", 1)) // the dash is its file's name
	}
	if err := run.DottedKey(values, nil); err != nil {
		return nil, fmt.Errorf(`%w. If the dot is meant, write it as in grafana\.ini.key=value`, err)
	}
	return values, nil
}

// mostListItems bounds what a few bytes such as a[65535]=1 can have the server allocate.
const mostListItems = 10_000

var listIndex = regexp.MustCompile(`\[\+?(\d+)\]`)

func parseAssignments(typed string) (release.Values, error) {
	items := 0
	for _, found := range listIndex.FindAllStringSubmatch(strings.ReplaceAll(typed, `\`, ""), -1) {
		index, _ := strconv.Atoi(found[1]) // one that overflows is the largest
		items += min(index, mostListItems+1)
	}
	if items > mostListItems {
		return nil, errors.New("their list indexes are too large")
	}
	var flags source.ValueFlags
	for i, line := range strings.Split(typed, "\n") {
		key, value, hasEquals := strings.Cut(line, "=")
		switch key = strings.TrimSpace(key); {
		case strings.HasPrefix(key, "#"), key == "" && !hasEquals:
		case !hasEquals || key == "" || strings.ContainsFunc(key, unicode.IsSpace):
			return nil, fmt.Errorf("line %d is not key=value", i+1)
		default:
			flags.Values = append(flags.Values, key+"="+strings.TrimSpace(value))
		}
	}
	values, _, err := source.Values(flags, nil)
	if err != nil { // its own words are about flags
		return nil, errors.New(`a line is not key=value; write a comma in a value as \,`)
	}
	return values, nil
}
