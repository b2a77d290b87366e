// Package clusterid says whether two connections lead to the same cluster. An address cannot tell: Teleport serves many
// clusters at one URL, and a tunnel's port leads wherever it was last pointed.
package clusterid

import "cmp"

// ID has the UIDs of objects that a cluster creates once, when it first starts. Either may be unknown.
type ID struct {
	// System is the UID of the namespace kube-system, which an account that is confined to a namespace cannot read.
	System string `json:"system,omitempty"`
	// Exempt is the UID of the priority level "exempt". The API server names it in its reply to any account's health
	// check, unless API Priority and Fairness is turned off.
	Exempt string `json:"exempt,omitempty"`
}

// Proof is what two IDs say about their clusters.
type Proof int

// The results of a comparison.
const (
	// Unproven means that the IDs have no UID in common to compare.
	Unproven Proof = iota
	Same
	Different
)

// Compare goes by the namespace where it can, since the API server creates a deleted priority level again.
func (id ID) Compare(other ID) Proof {
	for _, uids := range [][2]string{{id.System, other.System}, {id.Exempt, other.Exempt}} {
		switch {
		case uids[0] == "" || uids[1] == "":
		case uids[0] == uids[1]:
			return Same
		default:
			return Different
		}
	}
	return Unproven
}

// IsKnown reports whether the ID has any UID.
func (id ID) IsKnown() bool { return id != ID{} }

// String prefers the UID that every account can learn, so that all callers have one name for the cluster.
func (id ID) String() string { return cmp.Or(id.Exempt, id.System) }
