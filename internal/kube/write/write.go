// Package write writes one object of a release, for real or as a dry run. Both take the same path, so a plan shows what
// will happen.
//
// There are two ways to write, as in Helm 4, and Helm's release Secret says which it uses:
//
//   - server-side apply (serverside.go);
//   - Helm 3's create and three-way merge (clientside.go).
//
// A server-side release uses the second way for an object that the first cannot write: one that the API server refuses
// to apply, or whose fields do not belong to Helm's field manager yet. Those fields are then handed over to it.
package write

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/fields"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/release"
)

// mostRaces is how often a write is worked out anew because someone else has written first.
const mostRaces = 5

// Applier writes objects for one run.
type Applier struct {
	Cluster *kube.Cluster
	Run     run.Ref
	Options release.Options
	// Timeout bounds the wait for a deleted object to go.
	Timeout time.Duration
	DryRun  bool
	Traits
	// MayLose names the objects whose data a person has agreed to lose.
	MayLose []string
	// Dependents, if it is not nil, shares its reads among the checks for lost data.
	Dependents *Dependents
	// Notes takes what people should know about a write, if it is not nil.
	Notes *Notes
}

// Traits are what the release as a whole means for the writing of each object.
type Traits struct {
	// ClientSide is set for a release that is applied as Helm 3 does it.
	ClientSide bool
	// Strict refuses a field that the object's kind does not have. Otherwise it is dropped, with a warning.
	Strict bool
	// Autoscalers are those of the release, and Retired those that it is about to lose.
	Autoscalers []manifest.Object
	Retired     []object.Ref
}

// About says which object an error concerns. It returns nil for nil.
func (a Applier) About(ref object.Ref, err error) error {
	if err == nil {
		return nil
	}
	return trouble.About(ref, a.Run.Namespace, err)
}

// Note tells people something about an object.
func (a Applier) Note(ref object.Ref, format string, args ...any) {
	a.Notes.Add(ref.Label(a.Run.Namespace), format, args...)
}

// Forcing is the applier that takes over conflicting fields.
func (a Applier) Forcing() Applier {
	a.Options.ForceConflicts = true
	return a
}

// writing is one object on its way to the cluster.
type writing struct {
	Applier
	ref     object.Ref
	client  dynamic.ResourceInterface
	desired manifest.Object
	earlier []manifest.Object
	// live is nil if the object is not there, and it then has no owners.
	live   manifest.Object
	owners fields.Owners
}

// Apply makes the object what is desired, and returns the result. live is nil if the object is not thought to be there.
// earlier are the manifests that may have been applied to it before, if any are known.
func (a Applier) Apply(
	ctx context.Context, desired, live manifest.Object, earlier ...manifest.Object,
) (manifest.Object, error) {
	ref := manifest.RefOf(desired)
	client, err := a.Cluster.ClientFor(ctx, ref)
	if err != nil {
		return nil, err
	}
	for races := 0; ; races++ {
		w := &writing{Applier: a, ref: ref, client: client, desired: desired, earlier: earlier, live: live}
		result, err := w.write(a.notingWarnings(ctx, ref))
		if err == nil {
			w.noteRepeats()
			return result, nil
		}
		if races == mostRaces || !mayHaveLostRace(err) {
			return nil, Explain(desired, err)
		}
		fresh, readErr := a.readAgain(ctx, desired, live)
		if readErr != nil {
			return nil, readErr
		}
		if fresh != nil && live != nil && fresh.GetResourceVersion() == live.GetResourceVersion() {
			return nil, err
		}
		live = fresh
	}
}

func mayHaveLostRace(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
}

// readAgain reads an object that may have changed. One of the release's that has only now turned up must be its own.
func (a Applier) readAgain(ctx context.Context, desired, known manifest.Object) (manifest.Object, error) {
	live, err := a.Cluster.Get(ctx, manifest.RefOf(desired))
	if err != nil || live == nil || known != nil || !a.Owns(desired) {
		return live, err
	}
	return live, a.CheckOwner(live)
}

func (a Applier) notingWarnings(ctx context.Context, ref object.Ref) context.Context {
	return kube.OnWarning(ctx, func(warning string) { a.Note(ref, "the API server warns: %s", warning) })
}

func (w *writing) write(ctx context.Context) (manifest.Object, error) {
	if w.live == nil {
		return w.writeNew(ctx)
	}
	if err := CheckStaying(w.live); err != nil {
		return nil, err
	}
	w.owners = fields.OwnersOf(w.live)
	if !w.Options.ForceConflicts {
		w.leaveFilledFields()
	}
	takesScale, err := w.settleScale(ctx)
	if err != nil {
		return nil, err
	}
	if err := w.MayChange(w.live, w.desired); err != nil {
		return nil, err
	}
	leavesAccount := w.wouldKeepAccount()
	if leavesAccount {
		w.Note(w.ref, "its pods leave the service account %s, which Helm would keep", AccountOf(w.live))
	}
	if w.ClientSide || takesScale || !w.owners.AreServerSide() || w.owners.LackKey() || leavesAccount {
		return w.merge(ctx)
	}
	result, err := w.applyServerSide(ctx)
	if cannotApply(err) {
		return w.merge(ctx)
	}
	return result, err
}

func (w *writing) writeNew(ctx context.Context) (manifest.Object, error) {
	if w.ClientSide {
		return w.create(ctx)
	}
	result, err := w.applyServerSide(ctx)
	if cannotApply(err) {
		return w.create(ctx)
	}
	if err != nil {
		return nil, err
	}
	return result, CheckStaying(result) // it may have been there after all
}

// CheckStaying refuses an object that is being deleted. A write to it would succeed, and be lost.
func CheckStaying(live manifest.Object) error {
	if live == nil || live.GetDeletionTimestamp() == nil {
		return nil
	}
	return trouble.New(trouble.Transient, "BeingDeleted",
		"it is being deleted, and will be created again when it is gone; its finalizers are %v", live.GetFinalizers())
}

// leaveFilledFields leaves to controllers what they have only filled in.
func (w *writing) leaveFilledFields() {
	filled := w.owners.FilledIn(w.desired, w.earlier)
	for _, owned := range filled.Fields {
		w.Note(w.ref, "%s is left as %s has filled it in", owned.Field, owned.Manager)
	}
	w.changeManifests(filled.LeftOutOf)
}

// changeManifests changes the desired manifest and the earlier ones alike. change must not alter its argument.
func (w *writing) changeManifests(change func(manifest.Object) manifest.Object) {
	w.desired = change(w.desired)
	changed := make([]manifest.Object, len(w.earlier))
	for i, earlier := range w.earlier {
		changed[i] = change(earlier)
	}
	w.earlier = changed
}

func (a Applier) dryRun() []string {
	if a.DryRun {
		return []string{meta.DryRunAll}
	}
	return nil
}

func (a Applier) validation() string {
	if a.Strict {
		return meta.FieldValidationStrict
	}
	return meta.FieldValidationWarn
}

func (a Applier) patchOptions() meta.PatchOptions {
	return meta.PatchOptions{FieldManager: fields.Manager, FieldValidation: a.validation(), DryRun: a.dryRun()}
}
