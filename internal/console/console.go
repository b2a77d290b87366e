// Package console is Belay's web page: what needs a person, the runs and the fleets, and the decisions on them.
//
// Pages are rendered here from the journals, and work with no script. The script keeps them up to date.
//
//	overview.go                what needs you, and all releases
//	run.go, rundecide.go       one run
//	fleet.go, fleetdecide.go   one fleet
//	questions.go, fix.go       what is asked or shown before a decision is sent
//	visit.go                   what each request begins with: who asks, of which cluster, and whether they may
//	protect.go                 headers and limits
//	login, rbac                who a team's visitors are, and what they may do
package console

import (
	"context"
	"embed"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/belay/belay/internal/console/login"
)

//go:embed static
var static embed.FS

// Verb is what a person may do with a release or a fleet.
type Verb string

// The verbs.
const (
	Get     Verb = "get"
	Approve Verb = "approve"
	Decide  Verb = "decide"
	Fix     Verb = "fix"
)

// Authorizer says whether a person may do something. An empty name means all in the namespace, and an empty namespace
// all namespaces.
type Authorizer func(ctx context.Context, person login.Person, verb, namespace, name string) (bool, error)

// Config is all that differs between one person's console and a team's.
type Config struct {
	// Clusters has at least one. The first is the one that a link means if it names none.
	Clusters []*Cluster
	// May is nil if the credentials are the visitor's own. Otherwise each request must carry a login.Person.
	May Authorizer
	// MayReadLog goes with May, and says whether a person may read a pod's log with their own rights.
	MayReadLog func(ctx context.Context, person login.Person, namespace, pod string) bool
	// TemporalUI is the address of the workflows' list in an external Temporal's web UI.
	TemporalUI string
	// OpensEngineUI is set if the visitor's browser can reach the embedded engine's web UI.
	OpensEngineUI bool
	Logger        *slog.Logger
}

type console struct {
	Config
	limits *limits
}

// New returns the pages. Whoever serves them checks the host, and who the visitor is, and wraps all that in Protect.
func New(config Config) http.Handler {
	c := &console{Config: config, limits: newLimits()}
	mux := http.NewServeMux()
	for pattern, handle := range map[string]func(*visit) error{
		"GET /{$}":                                   showOverview,
		"GET /releases/{namespace}/{name}":           showRun,
		"GET /releases/{namespace}/{name}/diff":      showDiff,
		"GET /releases/{namespace}/{name}/history":   showHistory,
		"POST /releases/{namespace}/{name}":          decideRun,
		"POST /releases/{namespace}/{name}/temporal": openRunInTemporal,
		"GET /fleets/{namespace}/{name}":             showFleet,
		"POST /fleets/{namespace}/{name}":            decideFleet,
		"POST /fleets/{namespace}/{name}/temporal":   openFleetInTemporal,
		"/": func(*visit) error { return errNoPage },
	} {
		mux.Handle(pattern, c.visiting(handle))
	}
	return mux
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
