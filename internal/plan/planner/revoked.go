package planner

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/rules/fields"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/parallel"
)

// revokedRule has an entry remove the keys that Helm left in its live Secret when the chart dropped them from
// stringData. Such a key is nobody else's, and has the value that a superseded revision gave it.
// Those revisions are read only once a Secret turns up with a key that nothing else explains.
func (p *planning) revokedRule(ctx context.Context) func(entry *bundle.Entry, live manifest.Object) error {
	superseded := sync.OnceValues(func() ([]manifest.Object, error) { return p.supersededSecrets(ctx) })
	return func(entry *bundle.Entry, live manifest.Object) error {
		stray := fields.OwnersOf(live).StrayKeys(append(slices.Clone(entry.Former), entry.Object))
		if len(stray) == 0 {
			return nil
		}
		secrets, err := superseded()
		revoked := slices.DeleteFunc(stray, func(key string) bool {
			return !slices.ContainsFunc(
				secrets,
				func(old manifest.Object) bool { return manifest.GaveText(old, live, key) },
			)
		})
		if len(revoked) > 0 {
			p.noteRevoked(entry.Object, revoked)
			entry.AddEarlier(manifest.WithKeysOf(entry.Object, live, revoked))
		}
		return err
	}
}

func (p *planning) noteRevoked(secret manifest.Object, keys []string) {
	p.note(secret, "dropped from stringData and so removed, which Helm would not do: %s", strings.Join(keys, ", "))
}

// supersededSecrets lists the Secrets of the revisions before the standing ones.
func (p *planning) supersededSecrets(ctx context.Context) ([]manifest.Object, error) {
	records := record.For(p.Cluster, p.Run)
	secrets := make([][]manifest.Object, len(p.Revisions.Records))
	err := parallel.Each(p.Revisions.Records, func(i int, head record.Head) error {
		if len(p.past.standing) == 0 || head.Revision >= p.past.standing[0].Version {
			return nil
		}
		old, err := records.Get(ctx, head.Revision)
		if err != nil && trouble.Classify(err).MayPass() {
			return err
		}
		if err != nil { // what is gone or cannot be read proves nothing
			logs.Dropped(ctx, "reading a superseded revision", err)
			return nil
		}
		parsed, _ := manifest.Parse(manifest.SplitRendered(old.Manifest))
		secrets[i] = slices.DeleteFunc(manifest.Objects(parsed), func(o manifest.Object) bool {
			return !manifest.RefOf(o).Is("", "Secret")
		})
		return nil
	})
	all := slices.Concat(secrets...)
	p.setNamespaces(all)
	return all, err
}
