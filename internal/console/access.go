package console

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/belay/belay/internal/console/login"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Verb is what a person may do with a release or a fleet.
type Verb string

// The verbs.
const (
	Get      Verb = "get"
	Approve  Verb = "approve"
	Decide   Verb = "decide"
	Fix      Verb = "fix"
	Override Verb = "override"
)

// Authorizer says whether a person may do something. An empty name means all in the namespace, and an empty namespace
// all namespaces.
type Authorizer func(ctx context.Context, person login.Person, verb, namespace, name string) (bool, error)

func verbFor(action release.Action) Verb {
	switch action {
	case release.ActionApprove:
		return Approve
	case release.ActionFix:
		return Fix
	default:
		return Decide
	}
}

func (v *visit) may(verb Verb, namespace, name string) (bool, error) {
	if v.May == nil {
		return true, nil
	}
	return v.May(v.ctx, v.person, string(verb), namespace, name)
}

// require returns a problem with the code Forbidden unless the visitor has the verb in all those places.
func (v *visit) require(verb Verb, places ...place) error {
	for _, at := range places {
		isAllowed, err := v.may(verb, at.Namespace, at.Name)
		if err != nil {
			return err
		}
		if !isAllowed {
			return problem{http.StatusForbidden, "You may not do that", fmt.Sprintf(
				"%s lacks the verb %s on releases.belay.dev in %s. The cluster's administrator can grant it.",
				v.person.Name, verb, cmp.Or(at.Namespace, "all namespaces"))}
		}
	}
	return nil
}

// allowedIn says in which of the items' namespaces the visitor has the verb for every release.
func allowedIn[T any](v *visit, verb Verb, items []T, namespaceOf func(T) string) (func(string) bool, error) {
	if len(items) == 0 {
		return func(string) bool { return false }, nil
	}
	if everywhere, err := v.may(verb, "", ""); everywhere || err != nil {
		return func(string) bool { return everywhere }, err
	}
	var namespaces []string
	for _, item := range items {
		namespaces = append(namespaces, namespaceOf(item))
	}
	slices.Sort(namespaces)
	namespaces = slices.Compact(namespaces)
	isAllowed := make([]bool, len(namespaces))
	err := parallel.Each(namespaces, func(i int, namespace string) (err error) {
		isAllowed[i], err = v.may(verb, namespace, "")
		return err
	})
	return func(namespace string) bool {
		i, isKnown := slices.BinarySearch(namespaces, namespace)
		return isKnown && isAllowed[i]
	}, err
}

// visible leaves the items of the namespaces that the visitor may see.
func visible[T any](v *visit, items []T, namespaceOf func(T) string) ([]T, error) {
	maySee, err := allowedIn(v, Get, items, namespaceOf)
	return slices.DeleteFunc(items, func(item T) bool { return !maySee(namespaceOf(item)) }), err
}

// unread words an error of reading across namespaces. Its text may name one that the visitor is not to know of.
func (v *visit) unread(what string, err error) string {
	why := text.Line(err.Error(), 300)
	if seesAll, _ := v.may(Get, "", ""); !seesAll {
		logs.Dropped(v.ctx, "reading "+what, err)
		why = "the console's log says why"
	}
	return what + " could not be read in full: " + why
}

// isAmong reports whether the visitor is one of those people. Providers differ in how they spell an email address.
func (v *visit) isAmong(names []string) bool {
	if len(names) == 0 {
		return false
	}
	own := v.person.Name
	if client, err := v.cluster.own.releases(); own == "" && err == nil {
		own = client.Whoami(v.ctx)
	}
	return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, own) })
}
