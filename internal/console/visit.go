package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/internal/console/login"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

const (
	lookTimeout = time.Minute
	// decideTimeout has room for an engine's start, a lost owner's silence, and the rendering of a fix.
	decideTimeout = 3 * time.Minute
)

// visit is one request.
type visit struct {
	*console
	ctx     context.Context
	w       http.ResponseWriter
	r       *http.Request
	person  login.Person
	cluster *Cluster
	// place is the release or the fleet that the address names.
	place
}

// place is where a release or a fleet is.
type place struct {
	// Context is empty for the first cluster.
	Context, Kind, Namespace, Name string
}

// URL is the address of its page, or of one below that. The query is pairs of a name and a value.
func (p place) URL(below string, query ...string) string {
	values := url.Values{}
	for pair := range slices.Chunk(append([]string{"context", p.Context}, query...), 2) {
		if pair[1] != "" {
			values.Set(pair[0], pair[1])
		}
	}
	return (&url.URL{Path: p.Path() + below, RawQuery: values.Encode()}).String()
}

// Path is that of its page.
func (p place) Path() string {
	return "/" + p.Kind + "/" + cmp.Or(p.Namespace, run.NoHome) + "/" + p.Name
}

// PagePath is the address, from the console's root, of a release's page or a fleet's.
func PagePath(kind, namespace, name string) string {
	return place{Kind: kind, Namespace: namespace, Name: name}.URL("")
}

// problem is an error that has its own page.
type problem struct {
	Code           int
	Title, Message string
}

func (p problem) Error() string { return p.Message }

var errNoPage = problem{http.StatusNotFound, "There is no such page", "Check the address, or go to the overview."}

func (c *console) visiting(handle func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), lookTimeout)
		if r.Method == http.MethodPost { // a phone that loses its signal must not leave a decision half made
			cancel()
			ctx, cancel = context.WithTimeout(context.WithoutCancel(r.Context()), decideTimeout)
		}
		defer cancel()
		v := &visit{console: c, ctx: logs.Into(ctx, c.Logger), w: w, r: r, person: login.PersonOf(ctx)}
		err := v.begin()
		if err == nil {
			err = handle(v)
		}
		if err != nil {
			v.fail(err)
		}
	})
}

// begin reads the address and the form. Whatever a page does with what they name, its visitor must be allowed to see.
func (v *visit) begin() error {
	if v.May != nil && v.person.Name == "" {
		return problem{http.StatusUnauthorized, "You are not signed in", "Go to the overview to sign in."}
	}
	if !v.limits.allow(v.person.Name, v.r.Method) {
		v.w.Header().Set("Retry-After", "2")
		return problem{http.StatusTooManyRequests, "Too many requests", "Wait a moment, and try again."}
	}
	if err := v.r.ParseForm(); errors.As(err, new(*http.MaxBytesError)) {
		return problem{http.StatusRequestEntityTooLarge, "That is too much to send", "Use belay fix for large values."}
	} else if err != nil {
		return problem{http.StatusBadRequest, "The request cannot be read", "Load the page again."}
	}
	v.place = place{Context: v.r.URL.Query().Get("context"), Namespace: v.r.PathValue("namespace")}
	v.Name = v.r.PathValue("name")
	at := slices.IndexFunc(v.Clusters, func(c *Cluster) bool { return v.Context == "" || c.name == v.Context })
	if at < 0 {
		return errNoPage
	}
	v.cluster = v.Clusters[at]
	if v.Name == "" {
		return nil
	}
	v.Kind, _, _ = strings.Cut(strings.TrimPrefix(v.r.URL.Path, "/"), "/")
	if v.Kind == run.FleetPages && v.Namespace == run.NoHome {
		v.Namespace = ""
	}
	named := release.Spec{Operation: release.Uninstall, Release: v.Name, Namespace: cmp.Or(v.Namespace, "default")}
	if named.Validate() != nil {
		return errNoPage
	}
	return v.require(Get)
}

func (v *visit) may(verb Verb, namespace, name string) (bool, error) {
	if v.May == nil {
		return true, nil
	}
	return v.May(v.ctx, v.person, string(verb), namespace, name)
}

func (v *visit) require(verb Verb) error {
	isAllowed, err := v.may(verb, v.Namespace, v.Name)
	if err != nil || isAllowed {
		return err
	}
	return problem{http.StatusForbidden, "You may not do that", fmt.Sprintf(
		"%s lacks the verb %s on releases.belay.dev in %s. The cluster's operator can grant it.",
		v.person.Name, verb, cmp.Or(v.Namespace, "all namespaces"))}
}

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

// allowed asks once for each verb that the actions need.
func (v *visit) allowed(actions []release.Action) (allowed []release.Action, _ error) {
	verdicts := map[Verb]bool{}
	for _, action := range actions {
		verb := verbFor(action)
		if _, isKnown := verdicts[verb]; !isKnown {
			isAllowed, err := v.may(verb, v.Namespace, v.Name)
			if err != nil {
				return nil, err
			}
			verdicts[verb] = isAllowed
		}
		if verdicts[verb] {
			allowed = append(allowed, action)
		}
	}
	return allowed, nil
}

// releases acts in the place's namespace, for the visitor.
func (v *visit) releases() (*starter.Client, error) {
	client, err := v.cluster.in(v.Namespace).releases()
	if err != nil {
		return nil, err
	}
	return client.OnBehalfOf(v.person.Name), nil
}

func (v *visit) fleets() *starter.Fleets {
	return v.cluster.in(v.Namespace).fleets.OnBehalfOf(v.person.Name)
}

// fail shows an error as a page.
func (v *visit) fail(err error) {
	p := problemOf(err)
	if p.Code >= http.StatusInternalServerError && v.r.Context().Err() == nil {
		logs.Dropped(v.ctx, "serving "+v.r.URL.Path, err)
	}
	v.render(p.Code, "problem", p.Title, p)
}

func problemOf(err error) problem {
	if known, isKnown := errors.AsType[problem](err); isKnown {
		return known
	}
	message := text.Cap(text.Clean(err.Error()), 2000)
	_, isRefused := errors.AsType[*starter.RefusedError](err)
	_, isBusy := errors.AsType[*starter.OpenRunError](err)
	switch {
	case errors.Is(err, starter.ErrNotFound):
		return problem{http.StatusNotFound, "There is no such release", "It may have been uninstalled."}
	case errors.Is(err, starter.ErrNoFleet):
		return problem{http.StatusNotFound, "There is no such fleet", "Its journal is not in that namespace."}
	case errors.Is(err, starter.ErrOnlyJournaled):
		return problem{http.StatusAccepted, "It is decided, and must go on elsewhere", message}
	case isRefused, isBusy:
		return problem{http.StatusConflict, "Nothing was changed", message}
	case apierrors.IsForbidden(err):
		return problem{http.StatusForbidden, "The cluster has refused this", message}
	case errors.Is(err, starter.ErrLostContact), errors.Is(err, context.DeadlineExceeded):
		return problem{http.StatusBadGateway, "No answer came", message}
	default:
		return problem{http.StatusInternalServerError, "That did not work", message}
	}
}
