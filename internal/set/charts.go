package set

import (
	"cmp"
	"context"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/internal/resource"
	"github.com/belay/belay/internal/resource/resourcefile"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/release"
)

// charts loads each chart once, so that all releases that name it get the same version. It is safe for concurrent use.
type charts struct {
	reader  resource.Reader
	loader  source.Loader
	options release.Fetch
	// loads has a func() (resource.Chart, error) for each address.
	loads sync.Map
}

func (c *charts) get(ctx context.Context, file resourcefile.Release) (resource.Chart, error) {
	if path := file.Spec.Source.Path; path != "" {
		if !filepath.IsAbs(path) {
			path = filepath.Join(file.Dir, path)
		}
		path, err := filepath.Abs(path) // so that it is not taken for REPO/NAME
		if err != nil {
			return resource.Chart{}, err
		}
		return c.once(path, func() (*bundle.Source, error) {
			return c.loader.Load(ctx, release.Source{Ref: path, Fetch: c.options})
		})
	}
	published, err := c.reader.Locate(ctx, file.BelayRelease)
	if err != nil {
		return resource.Chart{}, err
	}
	return c.once(manifest.Digest(published), func() (*bundle.Source, error) {
		switch {
		case published.Artifact != nil:
			return c.fetchArtifact(ctx, *published.Artifact)
		case file.Spec.Source.SecretRef != nil:
			return published.Fetch(ctx)
		}
		from := published.Source()
		from.Fetch = c.options
		return c.loader.Load(ctx, from)
	})
}

func (c *charts) once(address string, load func() (*bundle.Source, error)) (resource.Chart, error) {
	first, _ := c.loads.LoadOrStore(address, sync.OnceValues(func() (resource.Chart, error) {
		files, err := load()
		if err != nil {
			return resource.Chart{}, err
		}
		return resource.NewChart(files), nil
	}))
	return first.(func() (resource.Chart, error))()
}

// fetchArtifact forwards a port to Flux's source-controller, whose address is known only within the cluster.
func (c *charts) fetchArtifact(ctx context.Context, artifact source.Artifact) (*bundle.Source, error) {
	address, err := url.Parse(artifact.URL)
	if err != nil {
		return nil, trouble.Bad("the address of the source's artifact is not valid: %v", err)
	}
	host := strings.Split(address.Hostname(), ".")
	if len(host) > 2 && host[2] == "svc" && !c.reader.Cluster.InCluster {
		port, _ := strconv.ParseInt(cmp.Or(address.Port(), "80"), 10, 32) // the URL has only digits there
		local, stop, err := c.reader.Cluster.Forward(ctx,
			release.Service{Name: host[0], Namespace: host[1], Port: int32(port)})
		if err != nil {
			return nil, trouble.Bad("forwarding a port to Service %s/%s, which has the chart: %v",
				host[1], host[0], err)
		}
		defer stop()
		address.Host = local
		artifact.URL = address.String()
	}
	return source.Published{Artifact: &artifact}.Fetch(ctx)
}
