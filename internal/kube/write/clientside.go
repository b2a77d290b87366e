package write

import (
	"context"
	"reflect"

	jsonpatch "github.com/evanphx/json-patch/v5"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/belay/belay/internal/rules/fields"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/merge"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
)

// Create creates the object with one request, and fails if it is there.
func (a Applier) Create(ctx context.Context, desired manifest.Object) (manifest.Object, error) {
	ref := manifest.RefOf(desired)
	client, err := a.Cluster.ClientFor(ctx, ref)
	if err != nil {
		return nil, err
	}
	options := meta.CreateOptions{FieldManager: fields.Manager, FieldValidation: a.validation(), DryRun: a.dryRun()}
	created, err := client.Create(a.notingWarnings(ctx, ref), desired, options)
	return created, Explain(desired, err)
}

func (w *writing) create(ctx context.Context) (manifest.Object, error) {
	created, err := w.Create(ctx, w.desired)
	if err != nil {
		return nil, err
	}
	return w.handOver(ctx, created)
}

// merge works out the whole of the new object here, and not in the API server, whose merge mixes up repeated entries.
func (w *writing) merge(ctx context.Context) (manifest.Object, error) {
	in, err := w.mergeInput()
	if err != nil {
		return nil, err
	}
	merged, err := merge.ThreeWay(in)
	if err != nil {
		return nil, trouble.Invalid("it cannot be merged with the live object: %v", err)
	}
	if edits := w.owners.EditsLostIn(merged, w.earlier); len(edits) > 0 && !w.Options.ForceConflicts {
		return nil, trouble.Conflict(edits)
	}
	if err := w.respectAdditions(merged, in.Schema); err != nil {
		return nil, err
	}
	written, err := w.patchTo(ctx, merged)
	if err == nil || trouble.Classify(err).ErrorCode != run.CodeInvalid {
		return written, err
	}
	// Helm's merge gets a port that is listed twice past the API server, by taking the two for one.
	distinct := merge.WithoutExactRepeats(w.desired, in.Schema)
	if reflect.DeepEqual(distinct, w.desired) {
		return nil, err
	}
	w.Note(w.ref, "a list has the very same entry twice, which the API server refuses; it is applied once")
	w.desired = distinct
	return w.merge(ctx)
}

// Merged is what a write would most likely make of the live object. It sends no request. If the two cannot be merged,
// it is the desired object.
func (a Applier) Merged(desired, live manifest.Object, earlier ...manifest.Object) manifest.Object {
	w := &writing{Applier: a, ref: manifest.RefOf(desired), desired: desired, live: live, earlier: earlier}
	w.owners = fields.OwnersOf(live)
	in, err := w.mergeInput()
	if err != nil {
		return desired
	}
	merged, err := merge.ThreeWay(in)
	if err != nil {
		return desired
	}
	return merged
}

// respectAdditions sees to what others have added and the merge has lost. A custom resource loses it only because its
// lists are replaced whole, and gets it back. Any other kind loses it because it does not go with the change.
func (w *writing) respectAdditions(merged manifest.Object, schema merge.Schema) error {
	lost := w.owners.LostIn(merged, w.earlier)
	switch {
	case len(lost.Fields) == 0:
	case schema == merge.Schema{}:
		lost.RestoreIn(merged)
		for _, owned := range lost.Fields {
			w.Note(w.ref, "%s is kept as %s has added it", owned.Field, owned.Manager)
		}
	case !w.Options.ForceConflicts:
		return trouble.Conflict(lost.Fields)
	}
	return nil
}

// noteRepeats follows a write, by either way, and says so if Helm 3 would have made something else of it.
func (w *writing) noteRepeats() {
	if w.Notes == nil || w.live == nil {
		return
	}
	in, err := w.mergeInput()
	if err == nil && merge.ConfusesHelm(in) {
		w.Note(w.ref, "a list has or had entries with one key, which Helm 3 would mix up; it is as in the chart")
	}
}

func (w *writing) mergeInput() (in merge.Input, err error) {
	in = merge.Input{
		Earlier: w.earlier,
		Desired: w.desired,
		Live:    w.owners.WithoutDropped(w.desired, len(w.earlier) == 0),
	}
	manifest.ForgetRunAnnotations(in.Live)
	if w.wouldKeepAccount() {
		removeAccount(in.Live)
	}
	if typed, unknown := scheme.Scheme.New(w.desired.GroupVersionKind()); unknown == nil {
		in.Schema, err = merge.SchemaOf(typed)
	}
	return in, err
}

// patchTo makes the live object the merged one.
func (w *writing) patchTo(ctx context.Context, merged manifest.Object) (manifest.Object, error) {
	if reflect.DeepEqual(merged, w.live) {
		return w.handOver(ctx, w.live)
	}
	patch, err := patchBetween(w.live, merged)
	if err != nil {
		return nil, err
	}
	// Unlike an apply, a patch never conflicts. Only its dry run shows whose fields it would take.
	if w.owners.IncludeOthers() && !w.Options.ForceConflicts {
		tried, err := w.tryWithoutConflict(ctx, patch)
		if err != nil || w.DryRun {
			return tried, err
		}
	}
	written, err := w.patchAt(ctx, w.live, patch)
	if err != nil {
		return nil, err
	}
	return w.handOver(ctx, written)
}

// patchBetween is the JSON merge patch from one object to another.
func patchBetween(from, to manifest.Object) (manifest.Object, error) {
	fromJSON, err := from.MarshalJSON()
	if err != nil {
		return nil, err
	}
	toJSON, err := to.MarshalJSON()
	if err != nil {
		return nil, err
	}
	patchJSON, err := jsonpatch.CreateMergePatch(fromJSON, toJSON)
	if err != nil {
		return nil, err
	}
	patch := manifest.Wrap(nil)
	return patch, utiljson.Unmarshal(patchJSON, &patch.Object)
}

func (w *writing) tryWithoutConflict(ctx context.Context, patch manifest.Object) (manifest.Object, error) {
	dryRun := *w
	dryRun.DryRun = true
	tried, err := dryRun.patchAt(ctx, w.live, patch)
	if err != nil {
		return nil, err
	}
	if taken := w.owners.TakenBy(tried); len(taken) > 0 {
		return nil, trouble.Conflict(taken)
	}
	return tried, nil
}

// patchAt sends a JSON merge patch, which the API server refuses if the object is no longer as live has it.
func (w *writing) patchAt(ctx context.Context, live, patch manifest.Object) (manifest.Object, error) {
	patch.SetResourceVersion(live.GetResourceVersion())
	body, err := patch.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return w.client.Patch(ctx, w.ref.Name, types.MergePatchType, body, w.patchOptions())
}
