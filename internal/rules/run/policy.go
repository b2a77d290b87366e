package run

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/util/text"
)

// Policy is what a run or a fleet keeps of its cluster's policy, as that was when it was planned.
type Policy struct {
	NotBySelf  bool   `json:"notBySelf,omitempty"`
	ConsoleURL string `json:"consoleURL,omitempty"`
}

// AdmitApproval says why that person may not approve what the starters have started, or returns nil.
func (p Policy) AdmitApproval(by string, confirmed bool, starters ...string) error {
	switch {
	case !p.NotBySelf:
		return nil
	case !confirmed:
		return errors.New("the cluster's policy has notBySelf, so an approval needs a verified name; " +
			"give it in the console, or with belay approve on Kubernetes 1.28 or later")
	case slices.Contains(starters, text.Line(by, 200)):
		return fmt.Errorf("%s has started this, and the cluster's policy has notBySelf; someone else must approve it",
			text.Line(by, 200))
	default:
		return nil
	}
}

// The kinds of pages in the console.
const (
	ReleasePages = "releases"
	FleetPages   = "fleets"
)

// NoHome stands in a page's address for the home of a fleet on an external Temporal, which has none.
const NoHome = "-"

// PageURL is a page of the console, or empty if there is none.
func (p Policy) PageURL(kind, namespace, name string) string {
	if !text.IsWebAddress(p.ConsoleURL) {
		return ""
	}
	return strings.Join([]string{strings.TrimSuffix(p.ConsoleURL, "/"), kind, cmp.Or(namespace, NoHome), name}, "/")
}
