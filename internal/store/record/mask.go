package record

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/secrets"
	"github.com/belay/belay/internal/util/text"
)

// Mask hides the secrets of some revisions, for a reader who has only their records: those of their objects, hooks and
// values, those that their pods refer to, and the sensitive texts that their journals have kept.
func (s Store) Mask(ctx context.Context, sensitive []string, revisions ...*Release) text.Mask {
	found := slices.Clone(sensitive)
	var objects []manifest.Object
	for _, content := range revisions {
		if content == nil {
			continue
		}
		found = append(found, secrets.InValues(content.Config)...)
		documents := manifest.SplitRendered(content.Manifest)
		for _, hook := range content.Hooks {
			documents = append(documents, manifest.Document{Text: hook.Manifest})
		}
		parsed, _ := manifest.Parse(documents) // what cannot be read is not shown either
		objects = append(objects, manifest.Objects(parsed)...)
	}
	// A reader may have more rights than the record's writer, who must not learn about other namespaces by what is
	// masked.
	references := slices.DeleteFunc(secrets.OutsideOf(objects, s.Namespace),
		func(referred secrets.Reference) bool { return referred.Namespace != s.Namespace })
	referred, _ := s.Cluster.ReadSecrets(ctx, references)
	found = slices.Concat(found, secrets.In(objects), referred)
	return text.NewMask(secrets.ToMask(found, objects, s.Release, s.Namespace)...)
}
