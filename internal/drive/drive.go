// Package drive starts, follows and decides runs. It is what package starter exports, and what a fleet does to each member.
package drive

import (
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/link"
	"github.com/belay/belay/internal/run"
)

// Driver acts on the releases of one cluster.
type Driver struct {
	Cluster *kube.Cluster
	Link    *link.Link
	// Credentials names the caller's credentials, where the engine has them already.
	Credentials string
}

// ClusterName is the cluster's name in workflow IDs. A task queue of its own is a name that every caller agrees on.
func (d Driver) ClusterName(conn *link.Conn) string {
	if conn.TaskQueue == run.TaskQueue {
		return d.Cluster.Name()
	}
	return conn.TaskQueue
}

func (d Driver) lend(conn *link.Conn) (string, error) {
	if d.Credentials != "" {
		return d.Credentials, nil
	}
	return conn.Lend(d.Cluster.Caller)
}
