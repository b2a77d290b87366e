// Package runs starts, follows and decides runs. It is what package starter exports, and what a fleet does to each member.
package runs

import (
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/connection"
)

// Controller acts on the releases of one cluster.
type Controller struct {
	Cluster  *kube.Cluster
	Temporal *connection.Connector
	// Credentials names the caller's credentials, where the engine has them already.
	Credentials string
}

// ClusterName is the cluster's name in workflow IDs. A task queue of its own is a name that every caller agrees on.
func (d Controller) ClusterName(conn *connection.Conn) string {
	if conn.TaskQueue == run.TaskQueue {
		return d.Cluster.Name()
	}
	return conn.TaskQueue
}

func (d Controller) lend(conn *connection.Conn) (string, error) {
	if d.Credentials != "" {
		return d.Credentials, nil
	}
	return conn.ShareCredentials(d.Cluster.Caller)
}
