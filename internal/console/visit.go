package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/internal/console/login"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/starter"
)

const (
	lookTimeout = time.Minute
	// decideTimeout has room for an engine's start, a lost owner's silence, and the rendering of a fix.
	decideTimeout = 3 * time.Minute
)

// visit is one request.
type visit struct {
	*Console
	ctx     context.Context
	w       http.ResponseWriter
	r       *http.Request
	person  login.Person
	cluster *Cluster
	// place is what the address names.
	place
	// form is what the request has brought, and draft is the text that its visitor has typed for this place.
	form  form
	draft draft
}

func (c *Console) visiting(handle func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), lookTimeout)
		if r.Method == http.MethodPost { // a phone that loses its signal must not leave a decision half made
			cancel()
			ctx, cancel = context.WithTimeout(context.WithoutCancel(r.Context()), decideTimeout)
		}
		defer cancel()
		visitor := login.VisitorOf(ctx)
		v := &visit{Console: c, ctx: logs.Into(ctx, c.Logger), w: w, r: r, person: visitor.Person}
		err := v.read()
		if err == nil {
			err = cmp.Or(visitor.Doubt, v.admit())
		}
		if err == nil {
			err = handle(v)
		}
		switch {
		case err == nil:
		case r.Method == http.MethodPost && v.draft.ID != "":
			v.sendBack(err)
		default:
			v.fail(err)
		}
	})
}

// read takes in the address and the form. It asks nothing of the cluster, so a form's text is safe before anything can
// fail.
func (v *visit) read() error {
	if v.May != nil && v.person.Name == "" {
		return problem{http.StatusUnauthorized, "You are not signed in", "Go to the overview to sign in."}
	}
	if err := v.r.ParseForm(); errors.As(err, new(*http.MaxBytesError)) {
		return problem{http.StatusRequestEntityTooLarge, "That is too much to send",
			"Go back to your text. Values of more than 256 KiB need the command line."}
	} else if err != nil {
		return problem{http.StatusBadRequest, "The request cannot be read", "Load the page again."}
	}
	at, isValid := placeOf(v.r.URL)
	i := slices.IndexFunc(v.Clusters, func(c *Cluster) bool { return at.Context == "" || c.name == at.Context })
	if i < 0 || !isValid {
		return errNoPage
	}
	v.cluster, v.place, v.form = v.Clusters[i], at, formOf(v.r.Form)
	if v.r.Method == http.MethodPost && v.Name != "" {
		v.draft = v.drafts.keep(v.person.Name, v.place, v.r.PostForm)
	} else {
		v.draft = v.drafts.find(v.person.Name, v.place, v.r.Form.Get("draft"))
	}
	return nil
}

// admit makes sure that the visitor may see the release or the fleet, whatever a page does with it. A plan has
// releases in several namespaces, and checks each.
func (v *visit) admit() error {
	if !v.limits.allow(v.person.Name, v.r.Method) {
		return problem{http.StatusTooManyRequests, "Too many requests", "Wait a moment, and try again."}
	}
	if v.Name == "" || v.Kind == run.SetPages {
		return nil
	}
	return v.require(Get, v.place)
}

// KeepTyped implements login.Pages.
func (c *Console) KeepTyped(r *http.Request, name string) string {
	v := &visit{Console: c, r: r, person: login.Person{Name: name}}
	if !c.limits.allow(name, r.Method) || v.read() != nil || v.Name == "" {
		return "/"
	}
	return v.origin()
}

// origin is the page from which the form was sent, with its text.
func (v *visit) origin() string {
	if v.form.IsFromQuestion {
		return v.form.questionURL(v.place, v.draft.ID)
	}
	return v.URL("", "draft", v.draft.ID)
}

// sendBack leads to that page, which then says why nothing came of the form.
func (v *visit) sendBack(err error) {
	v.draft.Refusal = new(v.noted(err))
	v.drafts.put(v.person.Name, v.draft)
	if errors.Is(err, starter.ErrOnlyJournaled) {
		v.form.IsFromQuestion = false
	}
	v.redirect(v.origin())
}

func (v *visit) redirect(address string) { http.Redirect(v.w, v.r, address, http.StatusSeeOther) }

// releases acts in the place's namespace, for the visitor.
func (v *visit) releases() (*starter.Client, error) { return v.releasesIn(v.Namespace) }

func (v *visit) releasesIn(namespace string) (*starter.Client, error) {
	client, err := v.cluster.in(namespace).releases()
	if err != nil {
		return nil, err
	}
	return client.OnBehalfOf(v.person.Name), nil
}

func (v *visit) fleets() *starter.Fleets {
	return v.cluster.in(v.Namespace).fleets.OnBehalfOf(v.person.Name)
}

// readAsEither uses the namespace's deploying account, if there is one. If that may not read, the console's own account
// does, and ownRights is set.
func readAsEither[T any](v *visit, do func(*starter.Client) (T, error)) (_ T, ownRights bool, _ error) {
	var found T
	client, err := v.releases()
	if err == nil {
		found, err = do(client)
	}
	if v.cluster.deployer == "" || !apierrors.IsForbidden(err) {
		return found, false, err
	}
	client, err = v.cluster.own.releases()
	if err == nil {
		found, err = do(client)
	}
	return found, true, err
}

func (v *visit) number(name string) int {
	n, _ := strconv.Atoi(v.r.Form.Get(name)) // zero means the latest
	return max(n, 0)
}
