// Package console is Belay's web UI. It shows runs and fleets, and lets people decide on them.
//
// Pages are rendered here from the journals, and work without JavaScript, which only refreshes them. Every page is
// reached by GET. A form's text is kept as a draft before anything else is done with it, and the answer to a form is
// always a redirect.
//
//	overview.go, audit.go, freezes.go    the pages about all releases
//	run.go, absent.go, records.go        one release, with resource.go and logs.go
//	fleet.go, set.go                     one fleet, and one plan of belay apply
//	timeline.go                          what has happened to a release or a fleet
//	decide.go, offers.go, form.go        how every decision is offered, explained, checked and sent
//	rundecide.go, fleetdecide.go         what is particular to each, with rollback.go and fix.go
//	visit.go, access.go, drafts.go       what each request begins with: who asks, whether they may, and their text
//	resume.go                            continues the console's own runs after a restart
//	protect.go                           headers and limits
//	login, signouts, rbac                who a team's visitors are, and what they may do
package console

import (
	"context"
	"embed"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/hashicorp/golang-lru/v2/expirable"

	"github.com/belay/belay/internal/console/login"
	"github.com/belay/belay/release"
)

//go:embed static
var static embed.FS

// Config is all that differs between one person's console and a team's.
type Config struct {
	// Clusters has at least one. The first is the one that a link means if it names none.
	Clusters []*Cluster
	// May is nil if the credentials are the visitor's own. Otherwise each request must carry a login.Visitor.
	May Authorizer
	// MayReadLog goes with May, and says whether a person may read a pod's log with their own rights.
	MayReadLog func(ctx context.Context, person login.Person, namespace, pod string) bool
	// HasOwnTemporal is set if runs are carried out by workers, and not by an embedded engine.
	HasOwnTemporal bool
	// TemporalUI is the address of the workflows' list in an external Temporal's web UI.
	TemporalUI string
	// OpensEngineUI is set if the visitor's browser can reach the embedded engine's web UI.
	OpensEngineUI bool
	Logger        *slog.Logger
}

// Console is the pages. Whoever serves them checks the host, and who the visitor is, and wraps all that in Protect.
type Console struct {
	Config
	http.Handler
	limits *limits
	drafts *drafts
	// uninstalls has the last status of those that were decided here, since their journals go with their releases.
	uninstalls *expirable.LRU[place, release.Status]
	// engineLinks has the address in the embedded engine's web UI that was last opened for a page.
	engineLinks *expirable.LRU[place, string]
}

// New sends no request.
func New(config Config) *Console {
	mux := http.NewServeMux()
	c := &Console{Config: config, Handler: mux, limits: newLimits(), drafts: newDrafts()}
	c.uninstalls = expirable.NewLRU[place, release.Status](100, nil, draftLifetime)
	c.engineLinks = expirable.NewLRU[place, string](100, nil, time.Hour)
	const aRelease, aFleet, aSet = "/releases/{namespace}/{name}", "/fleets/{namespace}/{name}", "/sets/{id}"
	for pattern, handle := range map[string]func(*visit) error{
		"GET /{$}":       showOverview,
		"GET /freezes":   showFreezes,
		"GET /audit":     showAudit,
		"GET /audit.csv": exportAudit,

		"GET " + aRelease:                showRun,
		"GET " + aRelease + "/diff":      showDiff,
		"GET " + aRelease + "/drift":     showDrift,
		"GET " + aRelease + "/history":   showHistory,
		"GET " + aRelease + "/timeline":  showTimeline,
		"GET " + aRelease + "/decide":    asking(readRun),
		"POST " + aRelease:               deciding(readRun),
		"GET " + aRelease + "/temporal":  showTemporalLink,
		"POST " + aRelease + "/temporal": openInTemporal,

		"GET " + aFleet:                showFleet,
		"GET " + aFleet + "/decide":    asking(readFleet),
		"POST " + aFleet:               deciding(readFleet),
		"GET " + aFleet + "/temporal":  showTemporalLink,
		"POST " + aFleet + "/temporal": openInTemporal,

		"GET " + aSet:             showSet,
		"GET " + aSet + "/decide": asking(readSet),
		"POST " + aSet:            deciding(readSet),

		"/": func(*visit) error { return errNoPage },
	} {
		mux.Handle(pattern, c.visiting(handle))
	}
	return c
}

// WithPublic adds what needs no login, since it is the same for everyone.
func WithPublic(private http.Handler) http.Handler {
	files := http.FileServerFS(static)
	mux := http.NewServeMux()
	mux.Handle("/", private)
	mux.HandleFunc("GET /static/{file}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "max-age=300")
		files.ServeHTTP(w, r)
	})
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	return mux
}
