package kube

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/belay/belay/internal/rules/clusterid"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/parallel"
)

const (
	// identifyTimeout is short, since a cluster that is asked may be offline.
	identifyTimeout = 3 * time.Second
	// identityLifetime lets the runs that start together share an answer, which only names them. No check relies on it.
	identityLifetime = time.Second
)

// identity is what a cluster last said about itself.
type identity struct {
	latest atomic.Pointer[answeredID]
	flight singleflight.Group
}

type answeredID struct {
	id clusterid.ID
	at time.Time
}

// Identify asks the cluster which one it is. The ID is unknown, with no error, if the cluster gives this account no
// way to tell. The answer may be up to a second old.
func (c *Cluster) Identify(ctx context.Context) (clusterid.ID, error) {
	if latest := c.server().identity.latest.Load(); latest != nil && time.Since(latest.at) < identityLifetime {
		return latest.id, nil
	}
	return c.identifyNow(ctx)
}

// identifyNow takes no answer from before the call, but callers that ask at the same time share one.
func (c *Cluster) identifyNow(ctx context.Context) (clusterid.ID, error) {
	answer := c.server().identity.flight.DoChan("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
		defer cancel()
		id, err := c.askForID(ctx)
		if err == nil {
			c.server().identity.latest.Store(&answeredID{id, time.Now()})
		}
		return id, err
	})
	select {
	case <-ctx.Done():
		c.server().identity.flight.Forget("") // a request that hangs must not hold up the next caller
		return clusterid.ID{}, ctx.Err()
	case result := <-answer:
		return result.Val.(clusterid.ID), result.Err
	}
}

func (c *Cluster) askForID(ctx context.Context) (id clusterid.ID, _ error) {
	err := parallel.Do(
		func() error {
			system, err := c.Typed.CoreV1().Namespaces().Get(ctx, meta.NamespaceSystem, meta.GetOptions{})
			if err == nil {
				id.System = string(system.UID)
			}
			if apierrors.IsForbidden(err) {
				return nil
			}
			return IgnoreNotFound(err)
		},
		func() (err error) {
			id.Exempt, err = c.exemptLevel(ctx)
			return err
		})
	if err != nil {
		return clusterid.ID{}, fmt.Errorf("asking the cluster which one it is: %w", err)
	}
	return id, nil
}

// exemptLevel sends a health check, which is in the priority level "exempt" whoever sends it.
func (c *Cluster) exemptLevel(ctx context.Context) (uid string, _ error) {
	server, _, err := rest.DefaultServerUrlFor(c.Config)
	if err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, server.JoinPath("livez").String(), nil)
	if err != nil {
		return "", err
	}
	response, err := c.client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	uid = response.Header.Get(flowcontrolv1.ResponseHeaderMatchedPriorityLevelConfigurationUID)
	if uid == "" && response.StatusCode >= http.StatusTooManyRequests {
		return "", trouble.Outage("the API server answered its health check with %s", response.Status)
	}
	return uid, nil
}

// ID is the cluster that the credentials are meant for, or else the one that last answered. It is unknown if none has.
func (c *Cluster) ID(ctx context.Context) clusterid.ID {
	if c.Caller != nil && c.Caller.Cluster.IsKnown() {
		return c.Caller.Cluster
	}
	if latest := c.server().identity.latest.Load(); latest != nil && latest.id.IsKnown() {
		return latest.id
	}
	return c.IdentifyBriefly(ctx)
}

// IdentifyBriefly is Identify for a caller that can do without the ID, and will not wait long for it.
func (c *Cluster) IdentifyBriefly(ctx context.Context) clusterid.ID {
	ctx, cancel := context.WithTimeout(ctx, identifyTimeout)
	defer cancel()
	id, err := c.Identify(ctx)
	logs.Dropped(ctx, "identifying the cluster", err)
	return id
}

// CheckIdentity fails if the credentials are meant for one cluster, and the one that answers does not prove to be it.
func (c *Cluster) CheckIdentity(ctx context.Context) error {
	if c.Caller == nil || !c.Caller.Cluster.IsKnown() {
		return nil
	}
	found, err := c.identifyNow(ctx) // a tunnel may have been pointed elsewhere a moment ago
	if err != nil || found.Compare(c.Caller.Cluster) == clusterid.Same {
		return err
	}
	t := trouble.New(trouble.Final, "WrongCluster",
		"the cluster at %s is not the one that the run was meant for, so nothing was written to it", c.Name())
	t.Hint = "point the tunnel or the kubeconfig at the right cluster again, then retry"
	return t.WithCode(run.CodeCredentials)
}

// Endpoint is a digest of all that a kubeconfig says about where its requests go. Unlike the ID, it needs no answer
// from the cluster. Some proxies choose the cluster by the client's certificate, or by what a plugin is asked for.
func (c *Cluster) Endpoint() string {
	config := c.Config
	var pluginArgs []string
	if config.ExecProvider != nil {
		pluginArgs = config.ExecProvider.Args
	}
	return manifest.Digest(config.Host, config.ServerName, config.CAData, config.CertData, pluginArgs)
}

// CredentialsFor is the caller's credentials, for use with that cluster only. It is nil if there is no caller.
func (c *Cluster) CredentialsFor(id clusterid.ID) *Credentials {
	if c.Caller == nil {
		return nil
	}
	pinned := *c.Caller
	pinned.Cluster = id
	return &pinned
}
