package preflight

import (
	"context"

	"github.com/belay/belay/internal/kube/write"
	"github.com/belay/belay/internal/rules/fields"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/util/text"
)

// checkKept compares what the release asks for with what the dry run would store, in the fields that the revision drops
// or changes. A field that keeps its old value is refused, unless a new object would get that value too, or it is
// someone else's to choose.
func (c *checker) checkKept(ctx context.Context, entry bundle.Entry, live, stored manifest.Object) error {
	account := write.AccountOf(stored)
	if account != "" && write.AccountOf(entry.Object) == "" && !entry.Ref().IsTask() {
		c.Applier.Note(entry.Ref(), "its pods keep the service account %s, which the manifest does not name; "+
			"to drop that, use --replace-object %s", account, entry.Ref().Label(c.namespace()))
	}
	kept := fields.OwnersOf(live).KeptIn(stored, entry.Object, entry.Former)
	if len(kept) == 0 {
		return nil
	}
	ref := entry.Ref()
	wayOut := "--replace-object " + ref.Label(c.namespace())
	fresh, err := c.asNew(ctx, entry.Object)
	if err != nil {
		return err
	}
	var refused []string
	for _, field := range kept {
		switch {
		case fresh != nil && field.IsAlsoIn(fresh):
		case field.Manager != "":
			c.Applier.Note(ref, "%s stays, since %s has set it too; remove it there, or use %s",
				field.Field, field.Manager, wayOut)
		case fresh == nil || field.IsAllocatedIn(fresh):
			c.Applier.Note(ref, "%s is now left to the API server, which keeps its value; for a new one, use %s",
				field.Field, wayOut)
		default:
			refused = append(refused, field.Field)
		}
	}
	if len(refused) == 0 {
		return nil
	}
	t := trouble.New(trouble.Final, "ImmutableField", "the API server would keep the old value of %s",
		text.List(refused, 5))
	return t.WithCode(run.CodeImmutable)
}

// asNew is what the API server would store if the object were not there yet. It is nil if it takes no second one, as
// for a Service whose ports are in use.
func (c *checker) asNew(ctx context.Context, desired manifest.Object) (manifest.Object, error) {
	twin := desired.DeepCopy()
	twin.SetName("")
	twin.SetGenerateName("belay-dry-run-")
	quiet := c.Applier
	quiet.Notes = nil
	fresh, err := quiet.Create(ctx, twin)
	if err == nil {
		return fresh, nil
	}
	if trouble.Classify(err).MayPass() {
		return nil, err
	}
	return nil, nil
}
