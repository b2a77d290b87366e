package console

import (
	"context"
	"errors"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/starter"
)

// problem is an error that has its own page, or that stands at the top of the page from which a form was sent.
type problem struct {
	Code           int
	Title, Message string
}

func (p problem) Error() string { return p.Message }

const nothingChanged = "Nothing was changed"

var (
	errNoPage = problem{http.StatusNotFound, "There is no such page", "Check the address, or go to the overview."}
	errStale  = problem{http.StatusConflict, nothingChanged,
		"It has changed since your page was loaded. Check the current state, and decide again."}
)

type problemPage struct {
	problem
	// At is what the page was about, if its visitor may go there. Again is the page's own address, if that may help.
	At    place
	Again string
	Typed typed
}

// fail shows an error as a page, with whatever its visitor has typed for it.
func (v *visit) fail(err error) {
	page := problemPage{problem: v.noted(err), Typed: v.draft.typed}
	if page.Code >= http.StatusInternalServerError || page.Code == http.StatusTooManyRequests {
		page.Again = v.r.URL.RequestURI()
	} else if v.Name != "" && v.r.URL.Path != v.Path() {
		page.At = v.place
	}
	v.render(page.Code, "problem", page.Title, page)
}

// noted logs an error that is not the visitor's doing.
func (v *visit) noted(err error) problem {
	p := problemOf(err)
	if p.Code >= http.StatusInternalServerError && v.r.Context().Err() == nil {
		logs.Dropped(v.ctx, "serving "+v.r.URL.Path, err)
	}
	return p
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
		return problem{http.StatusNotFound, "There is no such fleet", "It is not stored in that namespace."}
	case errors.Is(err, starter.ErrOnlyJournaled):
		return problem{http.StatusAccepted, "The decision is stored, but another machine must carry it out", message}
	case isRefused, isBusy:
		return problem{http.StatusConflict, nothingChanged, message}
	case apierrors.IsForbidden(err):
		return problem{http.StatusForbidden, "The cluster has refused this", message}
	case errors.Is(err, starter.ErrLostContact), errors.Is(err, context.DeadlineExceeded):
		return problem{http.StatusBadGateway, "The cluster or Temporal did not answer", message}
	default:
		return problem{http.StatusInternalServerError, "That did not work", message}
	}
}
