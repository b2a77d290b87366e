package conventions

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/util/parallel"
)

const (
	lookupTimeout = 5 * time.Second
	largestConfig = 1 << 20
)

type imageConfig struct {
	Image  string          `json:"image"`
	Config json.RawMessage `json:"config,omitempty"`
}

// images reads each image's OCI config once.
type images struct {
	cluster   *kube.Cluster
	transport *http.Transport
	mu        sync.Mutex
	lookups   map[string]func() json.RawMessage
	unread    []string
}

func newImages(cluster *kube.Cluster) *images {
	return &images{cluster: cluster, transport: cluster.Caller.Transport(), lookups: map[string]func() json.RawMessage{}}
}

func (i *images) configs(ctx context.Context, w *workload) []imageConfig {
	var configs []imageConfig
	spec := manifest.Map(w.template, "spec")
	for _, container := range slices.Concat(manifest.Maps(spec, "initContainers"), manifest.Maps(spec, "containers")) {
		image := manifest.String(container, "image")
		if !slices.ContainsFunc(configs, func(c imageConfig) bool { return c.Image == image }) {
			configs = append(configs, imageConfig{Image: image})
		}
	}
	_ = parallel.Each(configs, func(n int, config imageConfig) error {
		configs[n].Config = i.lookup(ctx, config.Image, w)()
		return nil
	})
	return configs
}

func (i *images) lookup(ctx context.Context, image string, w *workload) func() json.RawMessage {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.lookups[image] == nil {
		i.lookups[image] = sync.OnceValue(func() json.RawMessage {
			config, err := i.read(ctx, image, w)
			if err != nil {
				i.mu.Lock()
				defer i.mu.Unlock()
				i.unread = append(i.unread, fmt.Sprintf("conventions got image %s without its config, which could not be read: %v", image, err))
			}
			return config
		})
	}
	return i.lookups[image]
}

func (i *images) read(ctx context.Context, image string, w *workload) (json.RawMessage, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	reference, err := name.ParseReference(image)
	if err != nil {
		return nil, err
	}
	found, err := remote.Image(reference, remote.WithContext(ctx), remote.WithAuth(i.login(ctx, reference.Context().RegistryStr(), w)),
		remote.WithTransport(i.transport), remote.WithRetryBackoff(remote.Backoff{Steps: 1}))
	if err != nil {
		return nil, err
	}
	if described, err := found.Manifest(); err != nil || described.Config.Size > largestConfig {
		return nil, fmt.Errorf("its manifest is unreadable, or its config is larger than %d MiB", largestConfig>>20)
	}
	config, err := found.ConfigFile()
	if err != nil {
		return nil, err
	}
	return json.Marshal(config)
}

// login finds the registry among the pod's own pull secrets, as a kubelet would.
func (i *images) login(ctx context.Context, registry string, w *workload) authn.Authenticator {
	for _, named := range manifest.Maps(w.template, "spec", "imagePullSecrets") {
		secret, err := i.cluster.Secrets(w.object.GetNamespace()).Get(ctx, manifest.String(named, "name"), meta.GetOptions{})
		var file struct {
			Auths map[string]authn.AuthConfig `json:"auths"`
		}
		if err != nil || json.Unmarshal(secret.Data[core.DockerConfigJsonKey], &file) != nil {
			continue
		}
		for address, login := range file.Auths {
			host, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(address, "https://"), "http://"), "/")
			if parsed, err := name.NewRegistry(host); err == nil && parsed.RegistryStr() == registry {
				return authn.FromConfig(login)
			}
		}
	}
	return authn.Anonymous
}

func (i *images) notes() []string { return slices.Sorted(slices.Values(i.unread)) }
