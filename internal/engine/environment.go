package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/clusterid"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/temporal/enginedir"
	"github.com/belay/belay/release"
)

// environment runs each run with the credentials of the command that started or resumed it. The engine has none of its
// own.
type environment struct {
	dir    enginedir.Dir
	logger *slog.Logger

	mu       sync.Mutex
	clusters *lru.Cache[string, *kube.Cluster]
}

func newEnvironment(dir enginedir.Dir, logger *slog.Logger) *environment {
	clusters, _ := lru.New[string, *kube.Cluster](128) // it fails only for a size below one
	return &environment{dir: dir, logger: logger, clusters: clusters}
}

// Cluster connects with the run's own credentials. What comes from the web UI gets those of the latest `belay ui`.
func (e *environment) Cluster(_ string, lease run.Lease) (*kube.Cluster, error) {
	if lease.Credentials == "" {
		ui, err := e.connect(e.dir.UICredentials())
		if err != nil {
			return nil, noCredentials()
		}
		return ui, nil
	}
	own, err := e.connect(lease.Credentials)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, noCredentials()
	}
	if err != nil {
		return nil, err
	}
	if lease.BySignal {
		// Credentials for another cluster must not redirect a run.
		if ui, err := e.connect(e.dir.UICredentials()); err == nil && isSameCluster(ui, own) {
			return ui, nil
		}
	}
	return own, nil
}

// isSameCluster needs proof: the same ID or, where one is not known, kubeconfigs that lead to the same place.
func isSameCluster(a, b *kube.Cluster) bool {
	proof := a.Caller.Cluster.Compare(b.Caller.Cluster)
	return proof == clusterid.Same || proof == clusterid.Unproven && a.Endpoint() == b.Endpoint()
}

func noCredentials() error {
	t := trouble.New(trouble.Final, "NoCredentials", "the run has no credentials for a cluster")
	t.Hint = "run `belay ui` with the kubeconfig that it should use, then send retry"
	return t.WithCode(run.CodeCredentials)
}

func (e *environment) connect(name string) (*kube.Cluster, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if cluster, found := e.clusters.Get(name); found {
		return cluster, nil
	}
	credentials, err := e.dir.LoadCredentials(name)
	if err != nil {
		return nil, err
	}
	cluster, err := credentials.ConnectOnBehalf()
	if err != nil {
		return nil, err
	}
	e.clusters.Add(name, cluster)
	return cluster, nil
}

func (e *environment) Logger() *slog.Logger { return e.logger }

// RunLink is a command, since the UI's address works only on this machine and only with its token.
func (*environment) RunLink(status release.Status) string {
	return fmt.Sprintf("belay ui %s -n %s", status.Release, status.Namespace)
}

func (*environment) Webhook() release.Webhook                      { return release.Webhook{} }
func (*environment) StepEnded(run.Kind, run.Result, time.Duration) {}
func (*environment) Announced(release.Status)                      {}
