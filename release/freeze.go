package release

import (
	"fmt"
	"time"
)

// Freeze is a time in which no run begins to change a release.
type Freeze struct {
	// Name is that of a freeze in the cluster's policy. It is empty if a person has frozen this release alone.
	Name string `json:"name,omitempty"`
	// Until is when a freeze of the policy ends. It is zero if no end is in sight.
	Until time.Time `json:"until,omitzero"`
	// These four say who has frozen the release, why and when. Claimed marks a name that the cluster did not confirm.
	By      string    `json:"by,omitempty"`
	Claimed bool      `json:"claimed,omitempty"`
	Reason  string    `json:"reason,omitempty"`
	Since   time.Time `json:"since,omitzero"`
}

// Title names the freeze. No two that are in force together have the same.
func (f Freeze) Title() string {
	if f.Name != "" {
		return "the freeze " + f.Name
	}
	return fmt.Sprintf("the freeze that %s set at %s", f.By, f.Since.UTC().Format(time.RFC3339))
}

// String says which freeze it is, and until when it lasts.
func (f Freeze) String() string {
	switch {
	case f.Name == "":
		return fmt.Sprintf("%s (%s) lasts until someone runs belay unfreeze", f.Title(), f.Reason)
	case f.Until.IsZero():
		return f.Title() + " lasts until the cluster's policy is changed"
	default:
		return f.Title() + " lasts until " + f.Until.Format(time.RFC3339)
	}
}

// Thaw is what has come of unfreezing a release.
type Thaw struct {
	// Lifted is nil if nobody had frozen the release.
	Lifted *Freeze `json:"lifted,omitempty"`
	// Remaining are the freezes of the cluster's policy that are still in force for it.
	Remaining []Freeze `json:"remaining,omitempty"`
}

// PlannedFreeze is one of the cluster's policy, with the stretch of it that is in force or comes next.
type PlannedFreeze struct {
	Name string `json:"name"`
	// Namespaces may have patterns, such as prod-*.
	Namespaces []string `json:"namespaces"`
	IsInForce  bool     `json:"inForce"`
	Recurs     bool     `json:"recurs,omitempty"`
	// A zero time stands for no bound.
	From  time.Time `json:"from,omitzero"`
	Until time.Time `json:"until,omitzero"`
}
