package conventions

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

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

// imageReader reads each image's OCI config once.
type imageReader struct {
	logins    logins
	transport *http.Transport

	mu      sync.Mutex
	lookups map[string]func() json.RawMessage
	// unread has a note for each image whose config could not be read.
	unread []string
}

func newImageReader(cluster *kube.Cluster, objects []manifest.Object) *imageReader {
	return &imageReader{
		logins:    logins{cluster, objects},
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
	login, err := r.logins.find(ctx, reference.Context(), w)
	if err != nil {
		return nil, err
	}
	found, err := remote.Image(reference,
		remote.WithContext(ctx),
		remote.WithAuth(login),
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

func (r *imageReader) notes() []string { return slices.Sorted(slices.Values(r.unread)) }
