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
	"github.com/belay/belay/internal/util/logs"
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

// imageReader reads each image's OCI config once.
type imageReader struct {
	cluster   *kube.Cluster
	transport *http.Transport

	mu      sync.Mutex
	lookups map[string]func() json.RawMessage
	// unread has a note for each image whose config could not be read.
	unread []string
}

func newImageReader(cluster *kube.Cluster) *imageReader {
	return &imageReader{
		cluster:   cluster,
		transport: cluster.Caller.Transport(),
		lookups:   map[string]func() json.RawMessage{},
	}
}

func (r *imageReader) configs(ctx context.Context, w *workload) []imageConfig {
	var configs []imageConfig
	spec := manifest.Map(w.template, "spec")
	for _, container := range slices.Concat(manifest.Maps(spec, "initContainers"), manifest.Maps(spec, "containers")) {
		image := manifest.String(container, "image")
		if !slices.ContainsFunc(configs, func(c imageConfig) bool { return c.Image == image }) {
			configs = append(configs, imageConfig{Image: image})
		}
	}
	_ = parallel.Each(configs, func(i int, config imageConfig) error { // it cannot fail
		lookUp := r.lookup(ctx, config.Image, w)
		configs[i].Config = lookUp()
		return nil
	})
	return configs
}

// lookup returns the image's one lookup, which all workloads share. It gives nil for a config that cannot be read.
func (r *imageReader) lookup(ctx context.Context, image string, w *workload) func() json.RawMessage {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lookups[image] == nil {
		r.lookups[image] = sync.OnceValue(func() json.RawMessage {
			config, err := r.read(ctx, image, w)
			if err != nil {
				r.noteUnread(image, err)
			}
			return config
		})
	}
	return r.lookups[image]
}

func (r *imageReader) noteUnread(image string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	note := fmt.Sprintf("conventions got image %s without its config, which could not be read: %v", image, err)
	r.unread = append(r.unread, note)
}

func (r *imageReader) read(ctx context.Context, image string, w *workload) (json.RawMessage, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	reference, err := name.ParseReference(image)
	if err != nil {
		return nil, err
	}
	found, err := remote.Image(reference,
		remote.WithContext(ctx),
		remote.WithAuth(r.login(ctx, reference.Context().RegistryStr(), w)),
		remote.WithTransport(r.transport),
		remote.WithRetryBackoff(remote.Backoff{Steps: 1}),
	)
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
func (r *imageReader) login(ctx context.Context, registry string, w *workload) authn.Authenticator {
	for _, named := range manifest.Maps(w.template, "spec", "imagePullSecrets") {
		logins, err := r.pullSecret(ctx, w.object.GetNamespace(), manifest.String(named, "name"))
		if err != nil {
			logs.Dropped(ctx, "reading a pull secret", err)
			continue
		}
		for address, login := range logins {
			if isRegistry(address, registry) {
				return authn.FromConfig(login)
			}
		}
	}
	return authn.Anonymous
}

// pullSecret reads a Secret's logins, by the address of their registry.
func (r *imageReader) pullSecret(ctx context.Context, namespace, name string) (map[string]authn.AuthConfig, error) {
	secret, err := r.cluster.Secrets(namespace).Get(ctx, name, meta.GetOptions{})
	if err != nil {
		return nil, err
	}
	var file struct {
		Auths map[string]authn.AuthConfig `json:"auths"`
	}
	if err := json.Unmarshal(secret.Data[core.DockerConfigJsonKey], &file); err != nil {
		// The decoder's own error may quote a password.
		return nil, fmt.Errorf("the Secret %s has no valid %s", name, core.DockerConfigJsonKey)
	}
	return file.Auths, nil
}

// isRegistry reports whether an address in a pull secret, which may be a URL, means the registry.
func isRegistry(address, registry string) bool {
	address = strings.TrimPrefix(address, "https://")
	address = strings.TrimPrefix(address, "http://")
	host, _, _ := strings.Cut(address, "/")
	parsed, err := name.NewRegistry(host)
	return err == nil && parsed.RegistryStr() == registry
}

func (r *imageReader) notes() []string { return slices.Sorted(slices.Values(r.unread)) }
