package console

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// place is where a release, a fleet or the plan of a set is.
type place struct {
	// Context is empty for the first cluster. A plan has no Namespace, and its Name is its ID.
	Context, Kind, Namespace, Name string
}

// URL is the address of its page, or of one below that. The query is pairs of a name and a value.
func (p place) URL(below string, query ...string) string {
	return address(p.Path()+below, append([]string{"context", p.Context}, query...)...)
}

// Path is that of its page.
func (p place) Path() string {
	if p.Kind == run.SetPages {
		return "/" + p.Kind + "/" + p.Name
	}
	return "/" + p.Kind + "/" + cmp.Or(p.Namespace, run.NoHome) + "/" + p.Name
}

// address leaves out the pairs of the query that have no value.
func address(path string, query ...string) string {
	values := url.Values{}
	for pair := range slices.Chunk(query, 2) {
		if pair[1] != "" {
			values.Set(pair[0], pair[1])
		}
	}
	return (&url.URL{Path: path, RawQuery: values.Encode()}).String()
}

// PagePath is the address, from the console's root, of a release's page or a fleet's.
func PagePath(kind, namespace, name string) string {
	return place{Kind: kind, Namespace: namespace, Name: name}.URL("")
}

// placeOf is the one that an address is at or below. It has only a Context for any other page, and is not valid if no
// release could have its name.
func placeOf(address *url.URL) (at place, isValid bool) {
	at.Context = address.Query().Get("context")
	parts := strings.Split(strings.Trim(address.Path, "/"), "/")
	switch {
	case parts[0] == run.SetPages && len(parts) > 1:
		at.Kind, at.Name = parts[0], parts[1]
	case (parts[0] == run.ReleasePages || parts[0] == run.FleetPages) && len(parts) > 2:
		at.Kind, at.Namespace, at.Name = parts[0], parts[1], parts[2]
	default:
		return at, true
	}
	if at.Kind == run.FleetPages && at.Namespace == run.NoHome {
		at.Namespace = ""
	}
	named := release.Spec{Operation: release.Uninstall, Release: at.Name, Namespace: cmp.Or(at.Namespace, "default")}
	return at, named.Validate() == nil
}

// releaseAt is the place of a release in the same cluster.
func (p place) releaseAt(namespace, name string) place {
	return place{Context: p.Context, Kind: run.ReleasePages, Namespace: namespace, Name: name}
}
