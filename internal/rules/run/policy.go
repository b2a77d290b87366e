package run

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Policy is what a run or a fleet keeps of its cluster's policy, as that was when it was planned.
type Policy struct {
	NotBySelf   bool   `json:"notBySelf,omitempty"`
	ConsoleURL  string `json:"consoleURL,omitempty"`
	ClusterName string `json:"clusterName,omitempty"`
	// HasFreezes is set if it has any, whenever and wherever they are in force.
	HasFreezes bool `json:"hasFreezes,omitempty"`
	// AuditFor is how long the audit trail keeps an entry. It is zero if there is no trail.
	AuditFor time.Duration `json:"auditFor,omitempty"`
}

// RequiredByPolicy is the concern of a plan in a namespace that the policy's approval.requiredIn names.
const RequiredByPolicy = "the cluster's policy requires one in this namespace"

// Person is someone who has acted on a run or a fleet.
type Person struct {
	Name string `json:"name,omitempty"`
	// Confirmed is set if an API server or the console's login has confirmed the name.
	Confirmed bool `json:"confirmed,omitempty"`
}

// AdmitApproval says why a person may not approve a plan that the authors have shaped, or returns nil.
func (p Policy) AdmitApproval(approver Person, authors []Person) error {
	if !p.NotBySelf {
		return nil
	}
	if !approver.Confirmed {
		return errors.New("the cluster's policy has notBySelf, so an approval needs a verified name; " +
			"give it in the console, or with belay approve on Kubernetes 1.28 or later")
	}
	name := text.Line(approver.Name, 200)
	for _, author := range authors {
		if strings.EqualFold(author.Name, name) { // providers differ in how they spell an email address
			return fmt.Errorf("%s started or changed this, and the cluster's policy requires a second person "+
				"(notBySelf); someone else must approve it", name)
		}
	}
	for _, author := range authors {
		if !author.Confirmed {
			return fmt.Errorf("the cluster's policy has notBySelf, but this was started or changed by %q, "+
				"whose name is not verified; abort it, and start it again under a name that the "+
				"cluster verifies", author.Name)
		}
	}
	return nil
}

// Authors lists everyone who has shaped the run's plan.
func (s *State) Authors() []Person {
	authors := append(AuthorsOf(s.Decisions), Person{Name: s.StartedBy, Confirmed: !s.StarterUnverified})
	if s.Membership != nil {
		authors = append(authors, s.Membership.FixedBy...)
	}
	return authors
}

// AuthorsOf lists those whose decisions have changed what is deployed, or how.
func AuthorsOf(decisions []release.Decision) (authors []Person) {
	for _, decision := range decisions {
		if decision.Refused == "" && (decision.Action == release.ActionFix || decision.Set != "") {
			authors = append(authors, Person{Name: decision.By, Confirmed: !decision.Claimed})
		}
	}
	return authors
}

// The kinds of pages in the console.
const (
	ReleasePages = "releases"
	FleetPages   = "fleets"
	SetPages     = "sets"
)

// NoHome stands in a page's address for the home of a fleet on an external Temporal. That is reached through workers,
// and need not be in the console's cluster.
const NoHome = "-"

// PageNamespace is the namespace in the address of a fleet's page. It is empty for a home behind workers.
func PageNamespace(home release.FleetHome) string {
	if home.TaskQueue != "" {
		return ""
	}
	return home.Namespace
}

// PageURL is a page of the console, or empty if there is none.
func (p Policy) PageURL(kind, namespace, name string) string {
	if !text.IsWebAddress(p.ConsoleURL) {
		return ""
	}
	return strings.Join([]string{strings.TrimSuffix(p.ConsoleURL, "/"), kind, cmp.Or(namespace, NoHome), name}, "/")
}

// SetURL is the page of a set's plan, or empty if there is no console.
func (p Policy) SetURL(id string) string {
	if !text.IsWebAddress(p.ConsoleURL) {
		return ""
	}
	return strings.Join([]string{strings.TrimSuffix(p.ConsoleURL, "/"), SetPages, id}, "/")
}
