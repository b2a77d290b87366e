package policy

import (
	"path"
	"regexp"
	"slices"
)

// Namespaces are names, or globs such as prod-*.
type Namespaces []string

// Include reports whether any of them matches.
func (n Namespaces) Include(namespace string) bool {
	return slices.ContainsFunc(n, func(pattern string) bool {
		matches, _ := path.Match(pattern, namespace) // check has refused a malformed one
		return matches
	})
}

// glob leaves out what no namespace can match, since a rule with such a slip would guard nothing.
var glob = regexp.MustCompile(`^([-a-z0-9*?]|\[\^?[-a-z0-9]+\])+$`)

func (n Namespaces) check(at ErrorAt) error {
	for i, pattern := range n {
		if _, err := path.Match(pattern, ""); err != nil || !glob.MatchString(pattern) {
			return at([]any{i}, "%.80q matches no namespace; give a name in lower case, or a glob such as prod-*",
				pattern)
		}
	}
	return nil
}
