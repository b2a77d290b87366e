package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/trouble"
	"github.com/belay/belay/release"
)

// engineHost runs each run with the credentials of the command that started or resumed it. The engine has none of its own.
type engineHost struct {
	folder home.Home

	mu       sync.Mutex
	clusters *lru.Cache[string, *kube.Cluster]
}

func newHost(folder home.Home) *engineHost {
	clusters, _ := lru.New[string, *kube.Cluster](128) // it fails only for a size below one
	return &engineHost{folder: folder, clusters: clusters}
}

func (h *engineHost) Cluster(state run.State) (*kube.Cluster, error) {
	own, err := h.connect(state.Claim.Credentials)
	if state.Claim.BySignal || err != nil {
		// Credentials for another cluster must not redirect a run.
		if ui, uiErr := h.connect(h.folder.UICredentials()); uiErr == nil && (state.Claim.Credentials == "" || err == nil && ui.Name() == own.Name()) {
			return ui, nil
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		t := trouble.New(trouble.Final, "NoCredentials", "the run has no credentials for a cluster")
		t.Hint = "run `belay ui` with the kubeconfig that it should use, then send retry"
		return nil, t.WithFault(run.FaultCredentials)
	}
	return own, err
}

func (h *engineHost) connect(name string) (*kube.Cluster, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if cluster, found := h.clusters.Get(name); found {
		return cluster, nil
	}
	credentials, err := h.folder.Load(name)
	if err != nil {
		return nil, err
	}
	cluster, err := credentials.ConnectOnBehalf()
	if err == nil {
		h.clusters.Add(name, cluster)
	}
	return cluster, err
}

func (h *engineHost) Home() home.Home { return h.folder }

// Link is a command, since the UI's address works only on this machine and only with its token.
func (*engineHost) Link(state run.State) string {
	return fmt.Sprintf("belay ui %s -n %s", state.Release, state.Namespace)
}

func (*engineHost) Webhook() release.Webhook                       { return release.Webhook{} }
func (*engineHost) StepEnded(run.Kind, run.Verdict, time.Duration) {}
func (*engineHost) Announced(release.Status)                       {}
