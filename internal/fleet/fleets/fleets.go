// Package fleets is the client for fleets, behind the command line and the SDK. A command writes its file or its
// decision to the fleet's journal, and then wakes the fleet's workflow, which does the rest.
//
//	load.go    turning a file into an event for the fleet
//	find.go    finding a fleet by its file or its name (with home.go and clusters.go)
//	apply.go   writing a file to the journal; decide.go writes a decision, and wake.go wakes the workflow
//	status.go  reading its status; follow.go follows it, diffs.go plans it, and list.go lists all fleets
package fleets

import (
	"context"
	"fmt"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/belay/belay/internal/fleet/site"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/temporal/enginedir"
	"github.com/belay/belay/release"
)

// whoamiTimeout is short, since the cluster that is asked may be offline.
const whoamiTimeout = 3 * time.Second

// Config is all that a fleet file leaves to its caller.
type Config struct {
	Target   kube.Target
	Temporal *connection.Connector
	Loader   source.Loader
	// Fetch has the logins for the source, and Namespace is for targets to which the file gives none.
	Fetch     release.Fetch
	Namespace string
	Notify    release.Webhook
	// Person, if set, is the one whom the caller has verified and acts for.
	Person string
	// Via is recorded with each decision.
	Via string
	// OnlyAtHome takes every argument for the name of a fleet whose journal is in Namespace.
	OnlyAtHome bool
}

// Client acts on fleets. It is safe for concurrent use.
type Client struct {
	Config
	// isExternal is set for a team's own Temporal, whose workers reach the members.
	isExternal bool
	contexts   func() (kube.Contexts, error)
	// clusters has a *kube.Cluster for each context that has been used.
	clusters *sync.Map
	// ids has what those clusters have last said about themselves.
	ids *lru.Cache[*kube.Cluster, askedID]
	// diffs are those of the gates that were last planned in this process, by their IDs.
	diffs *lru.Cache[string, plannedGate]
	cache *site.Cache
}

// New sends no request, and reads the kubeconfig only when a target needs it.
func New(config Config) *Client {
	_, isExternal, _ := config.Temporal.External() // connecting reports bad settings
	diffs, _ := lru.New[string, plannedGate](8)    // it fails only for a size below one
	ids, _ := lru.New[*kube.Cluster, askedID](10_000)
	return &Client{
		ids:        ids,
		Config:     config,
		isExternal: isExternal,
		contexts:   sync.OnceValues(config.Target.Contexts),
		clusters:   &sync.Map{},
		diffs:      diffs,
		cache:      site.NewCache(),
	}
}

// whoami asks the fleet's home or, if that is behind a worker, the caller's own cluster.
func (c *Client) whoami(ctx context.Context, at home) run.Person {
	if c.Person != "" {
		return run.Person{Name: c.Person, Confirmed: true}
	}
	cluster := at.cluster
	if c.isExternal {
		cluster, _ = c.cluster("") // such a fleet needs no kubeconfig
	}
	if cluster == nil {
		return run.Person{Name: kube.LocalUser()}
	}
	ctx, cancel := context.WithTimeout(ctx, whoamiTimeout)
	defer cancel()
	name, confirmed := cluster.Whoami(ctx)
	return run.Person{Name: name, Confirmed: confirmed}
}

// files is what the embedded engine's folder has of a fleet. Its Dir is empty if there is no such folder.
func (c *Client) files(name string) enginedir.FleetFiles {
	files := enginedir.FleetFiles{Fleet: name}
	if !c.isExternal {
		files.Dir, _ = enginedir.Find(c.Temporal.EngineDir) // connecting reports why there is none
	}
	return files
}

// say tells the caller of something beside the result.
func (c *Client) say(format string, args ...any) {
	if c.Loader.Progress != nil {
		fmt.Fprintf(c.Loader.Progress, format+"\n", args...)
	}
}
