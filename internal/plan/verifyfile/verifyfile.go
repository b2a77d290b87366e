// Package verifyfile reads the files of readiness rules and of checks, and names the line of any error.
package verifyfile

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/belay/belay/internal/kube/yamlfile"
	"github.com/belay/belay/internal/rules/health"
	"github.com/belay/belay/internal/rules/metric"
	"github.com/belay/belay/release"
)

// largest bounds a file, since what it has travels with each step of a run.
const largest = 64 << 10

// Locator makes the error for one field of one entry of a list.
type Locator func(entry int, field string, problem error) error

// At is the Locator for the list that the keys lead to in a file.
func At(file yamlfile.Config, keys ...any) Locator {
	return func(entry int, field string, problem error) error {
		return file.Errorf(slices.Concat(keys, []any{entry, field}), "%v", problem)
	}
}

// Rules reads a file of readiness rules, which is a list.
func Rules(path string) ([]release.ReadinessRule, error) {
	var rules []release.ReadinessRule
	file, err := decode(path, &rules)
	if err != nil {
		return nil, err
	}
	if len(rules) == 0 {
		return nil, file.Errorf(nil, "there are no rules here")
	}
	return rules, CheckRules(rules, At(file))
}

// Checks reads a file of checks, which has them under the key "checks".
func Checks(path string) ([]release.Check, error) {
	var content struct {
		Checks []release.Check `json:"checks"`
	}
	file, err := decode(path, &content)
	if err != nil {
		return nil, err
	}
	if len(content.Checks) == 0 {
		return nil, file.Errorf(nil, "there are no checks here")
	}
	return content.Checks, CheckChecks(content.Checks, At(file, "checks"))
}

func decode[T any](path string, into *T) (yamlfile.Config, error) {
	opened, err := os.Open(path)
	if err != nil {
		return yamlfile.Config{}, err
	}
	defer opened.Close()
	data, err := yamlfile.Read(path, opened)
	if err != nil {
		return yamlfile.Config{}, err
	}
	if len(data) > largest {
		return yamlfile.Config{}, fmt.Errorf("%s is larger than the limit of %d KiB", path, largest>>10)
	}
	return yamlfile.DecodeStrict(path, data, into)
}

// CheckRules refuses the first bad rule.
func CheckRules(rules []release.ReadinessRule, at Locator) error {
	for i, rule := range rules {
		if field, err := health.Check(rule); err != nil {
			return at(i, field, err)
		}
	}
	return nil
}

// CheckChecks refuses the first bad check.
func CheckChecks(checks []release.Check, at Locator) error {
	named := map[string]bool{}
	for i, check := range checks {
		if field, err := metric.Validate(check); err != nil {
			return at(i, field, err)
		}
		if named[check.Name] {
			return at(i, "name", fmt.Errorf("there are two checks named %.60q", check.Name))
		}
		named[check.Name] = true
	}
	return nil
}

// Check refuses bad rules and checks that have come from no file, as by the SDK or a signal.
func Check(given release.Verification) error {
	numbered := func(what string) Locator {
		return func(entry int, _ string, problem error) error { return fmt.Errorf("%s %d: %w", what, entry+1, problem) }
	}
	if len(given.Checks) > 0 && given.Soak <= 0 {
		return errors.New("checks run during a soak, so add one, such as --soak 5m")
	}
	return errors.Join(
		CheckRules(given.Readiness, numbered("readiness rule")),
		CheckChecks(given.Checks, numbered("check")),
	)
}
