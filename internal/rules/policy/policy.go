// Package policy has the rules that a cluster sets for its releases: required approvals, freezes, reminders and the
// audit trail. Package clusterpolicy reads them.
package policy

import (
	"cmp"
	"slices"
	"time"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Rules are as the policy's file has them. The zero Rules are those of a cluster with no policy.
type Rules struct {
	// ClusterName is what notifications call the cluster, and ConsoleURL is where their links lead.
	ClusterName string `json:"clusterName"`
	ConsoleURL  string `json:"consoleURL"`

	Approval Approval `json:"approval"`
	Freezes  []Freeze `json:"freezes"`
	// Reminders and Audit are nil if the cluster has none.
	Reminders *Reminders `json:"reminders"`
	Audit     *Audit     `json:"audit"`
}

// Approval says which runs need one, and who may give it.
type Approval struct {
	RequiredIn Namespaces `json:"requiredIn"`
	NotBySelf  bool       `json:"notBySelf"`
}

// Audit says for how long the audit trail keeps an entry.
type Audit struct {
	Keep release.Duration `json:"keep"`
}

// ErrorAt makes the error for the value that a path of keys and indexes leads to.
type ErrorAt func(path []any, format string, args ...any) error

// within is for a part of the file.
func (at ErrorAt) within(outer ...any) ErrorAt {
	return func(path []any, format string, args ...any) error {
		return at(slices.Concat(outer, path), format, args...)
	}
}

func (at ErrorAt) key(name, format string, args ...any) error {
	return at([]any{name}, format, args...)
}

// Check reports the first rule that makes no sense. The other methods are only for rules that have passed.
func (r Rules) Check(at ErrorAt) error {
	switch {
	case r.ClusterName != text.Line(r.ClusterName, 100):
		return at.key("clusterName", "clusterName must be one line of at most 100 characters")
	case r.ConsoleURL != "" && !text.IsWebAddress(r.ConsoleURL):
		return at.key("consoleURL", "consoleURL must start with https:// or http://")
	case r.Audit != nil && r.Audit.Keep <= 0:
		return at.key("audit", "audit needs keep, which says for how long entries are kept, such as 9600h")
	}
	return cmp.Or(
		r.Approval.RequiredIn.check(at.within("approval", "requiredIn")),
		checkFreezes(r.Freezes, at.within("freezes")),
		r.Reminders.check(at.within("reminders")))
}

// AuditFor is zero if the cluster keeps no audit trail.
func (r Rules) AuditFor() time.Duration {
	if r.Audit == nil {
		return 0
	}
	return time.Duration(r.Audit.Keep)
}

// ForRuns is what a run or a fleet keeps of the rules.
func (r Rules) ForRuns() run.Policy {
	return run.Policy{
		NotBySelf:   r.Approval.NotBySelf,
		ConsoleURL:  r.ConsoleURL,
		ClusterName: r.ClusterName,
		HasFreezes:  len(r.Freezes) > 0,
		AuditFor:    r.AuditFor(),
	}
}
