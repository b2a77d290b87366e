// Package fleets applies, finds and decides fleets, in the caller's process. The fleet's workflow does the rest.
//
//	load.go    a file, as the state of a new rollout
//	find.go    what is known of a fleet: from its journal (home.go), its workflow (workflow.go) or the engine's folder
//	apply.go   bringing a file, and decide.go a decision, to the fleet's owner; start.go makes a new owner
//	status.go  how it stands; diffs.go, what it would change; list.go, all fleets
package fleets

import (
	"context"
	"fmt"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/internal/temporal/connection"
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
	}
}

// whoami asks the fleet's home.
func (c *Client) whoami(ctx context.Context, at *home) (name string, confirmed bool) {
	if c.Person != "" {
		return c.Person, true
	}
	cluster := c.clusterForNoHome()
	if at != nil {
		cluster = at.cluster
	}
	if cluster == nil {
		return kube.LocalUser(), false
	}
	ctx, cancel := context.WithTimeout(ctx, whoamiTimeout)
	defer cancel()
	return cluster.Whoami(ctx)
}

// say tells the caller of something beside the result.
func (c *Client) say(format string, args ...any) {
	if c.Loader.Progress != nil {
		fmt.Fprintf(c.Loader.Progress, format+"\n", args...)
	}
}
