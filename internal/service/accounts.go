package service

import (
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/belay/belay/internal/kube"
)

// Accounts impersonates service accounts. It is safe for concurrent use.
type Accounts struct {
	own    *kube.Cluster
	recent *lru.Cache[string, *kube.Cluster]
}

// NewAccounts takes the cluster as the process's own account reaches it.
func NewAccounts(own *kube.Cluster) *Accounts {
	recent, _ := lru.New[string, *kube.Cluster](256) // it fails only for a size below one
	return &Accounts{own: own, recent: recent}
}

// As is the cluster for one service account.
func (a *Accounts) As(namespace, name string) (*kube.Cluster, error) {
	user := kube.ServiceAccountUser(namespace, name)
	if cluster, found := a.recent.Get(user); found {
		return cluster, nil
	}
	cluster, err := a.own.As(user)
	if err == nil {
		a.recent.Add(user, cluster)
	}
	return cluster, err
}
