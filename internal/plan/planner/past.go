package planner

import (
	"context"
	"time"

	helm "helm.sh/helm/v4/pkg/release/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

// past is what earlier revisions left behind.
type past struct {
	// standing holds the revisions whose objects may exist: the deployed one and all that failed since, oldest first.
	standing []*record.Release
	// current is the revision whose values an upgrade reuses, last is the newest, and target is a rollback's.
	current, last, target *record.Release
	// leftovers are objects that earlier runs meant to prune, and did not.
	leftovers []object.Ref
}

func (p *planning) readPast(ctx context.Context) (past, error) {
	records := record.For(p.Cluster, p.Run)
	heads := record.Standing(p.Revisions.Records, p.Run.Revision)
	found := past{standing: make([]*record.Release, len(heads))}
	err := parallel.Do(
		func() error {
			return parallel.Each(heads, func(i int, head record.Head) (err error) {
				if head.Revision == p.Run.Revision-1 {
					found.standing[i], err = p.readPrevious()
				} else {
					found.standing[i], err = records.Get(ctx, head.Revision)
				}
				return err
			})
		},
		func() (err error) {
			if p.Run.Operation == release.Rollback {
				found.target, err = records.Get(ctx, p.Target)
			}
			return err
		},
		func() (err error) {
			found.leftovers, err = p.Revisions.ReadLeftovers(ctx, p.Cluster, p.Run.Namespace)
			return err
		})
	if err != nil || len(heads) == 0 {
		return found, err
	}
	found.last = found.standing[len(heads)-1]
	found.current = found.last
	if heads[0].Status == record.Deployed {
		found.current = found.standing[0]
	}
	return found, nil
}

// subject is the record that the run is about: the one that it writes or, for an uninstall, the one that it removes.
func (p *planning) subject() *record.Release {
	switch {
	case p.Run.Operation != release.Uninstall:
		return p.rendered.Record
	case p.past.last == nil: // a first install has ended before its record, and left only a journal
		return &record.Release{Info: &helm.Info{}}
	default:
		return p.past.last
	}
}

// refuseHiddenRelease keeps a release whose records Helm has in ConfigMaps from being installed afresh, which would run
// its install hooks again and give it new passwords.
func (p *planning) refuseHiddenRelease() error {
	if p.Run.Operation != release.Install || len(p.Revisions.Records) > 0 {
		return nil
	}
	if isHidden, err := p.findHidden(); !isHidden {
		return err
	}
	return trouble.Bad("%s is already installed, and its revisions are stored in ConfigMaps, "+
		"as with HELM_DRIVER=configmap; move them to Secrets first, as docs/reference/helm.md shows", p.Run.Release)
}

func hasHiddenRecords(ctx context.Context, cluster *kube.Cluster, ref run.Ref) (bool, error) {
	selector := "owner=helm,status!=uninstalled,version,name=" + ref.Release
	ofRelease := meta.ListOptions{LabelSelector: selector, Limit: 1}
	records, err := cluster.Typed.CoreV1().ConfigMaps(ref.Namespace).List(ctx, ofRelease)
	if apierrors.IsForbidden(err) {
		return false, nil
	}
	return err == nil && len(records.Items) > 0, err
}

// chartDigest is empty if the source is not a chart, or if the revision that the run restores or removes is Helm's.
func (p *planning) chartDigest() string {
	switch {
	case p.Run.Operation == release.Rollback:
		return p.Revisions.Record(p.Target).ChartDigest
	case p.Run.Operation == release.Uninstall:
		return p.Revisions.LastRecord().ChartDigest
	case p.input.Source.Chart:
		return p.input.Source.Pin()
	default:
		return ""
	}
}

// readLiveAhead starts to read the last revision's objects, since an upgrade mostly has the same ones. It gives none
// if that is long ago, as after a slow rendering.
func (p *planning) readLiveAhead(ctx context.Context) func() (kube.Objects, error) {
	const longest = 250 * time.Millisecond
	last, began := p.past.last, time.Now()
	if p.Run.Operation != release.Upgrade || last == nil || len(last.Manifest) > smallManifest {
		return func() (kube.Objects, error) { return nil, nil }
	}
	parsed, _ := manifest.Parse(manifest.SplitRendered(last.Manifest)) // preflight reads what this has missed
	objects := manifest.Objects(parsed)
	p.setNamespaces(objects)
	var refs []object.Ref
	for _, o := range objects {
		if ref := manifest.RefOf(o); ref.Name != "" && p.catalog.Check(ref) == nil {
			refs = append(refs, ref)
		}
	}
	read := parallel.Begin(func() (kube.Objects, error) { return p.Cluster.ReadAll(ctx, refs, p.Run.Namespace) })
	return func() (kube.Objects, error) {
		if time.Since(began) > longest {
			return nil, nil
		}
		return read()
	}
}

// smallManifest is the size up to which a release is likely to render that quickly.
const smallManifest = 64 << 10
