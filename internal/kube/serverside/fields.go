package serverside

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/csaupgrade"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/trouble"
)

const fluxManager = "helm-controller"

// ownManagers are the managers under which the release's own fields may have been written: by Helm 3, or by Flux.
func ownManagers() sets.Set[string] { return sets.New(Manager, fluxManager, "before-first-apply") }

// conflictsOnlyWithItself reports whether all the fields of a conflict are the release's own, under a former manager.
func conflictsOnlyWithItself(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return false
	}
	isOthers := func(cause meta.StatusCause) bool { return !ownManagers().Has(trouble.Manager(cause)) }
	return !slices.ContainsFunc(status.Status().Details.Causes, isOthers)
}

// HasFormerFields reports whether some of the object's fields were written client-side, or by Flux.
// Until they are handed over, an apply cannot remove them.
func HasFormerFields(live manifest.Object) bool {
	return live != nil && slices.ContainsFunc(live.GetManagedFields(), isFormer)
}

func isFormer(entry meta.ManagedFieldsEntry) bool {
	clientSide := entry.Manager == Manager && entry.Operation != meta.ManagedFieldsOperationApply
	return entry.Subresource == "" && (clientSide || entry.Manager == fluxManager)
}

// adoptFields hands former fields to Helm's server-side manager.
func adoptFields(ctx context.Context, client dynamic.ResourceInterface, live manifest.Object) error {
	if !HasFormerFields(live) {
		return nil
	}
	migrated := live.DeepCopy()
	entries := migrated.GetManagedFields()
	for i, entry := range entries {
		if isFormer(entry) {
			entries[i].Operation = meta.ManagedFieldsOperationUpdate // csaupgrade merges only these
		}
	}
	migrated.SetManagedFields(entries)
	if err := csaupgrade.UpgradeManagedFields(migrated, sets.New(Manager, fluxManager), Manager); err != nil {
		return err
	}
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value any    `json:"value"`
	}
	patch, err := json.Marshal([]operation{
		{"replace", "/metadata/managedFields", migrated.GetManagedFields()},
		{"replace", "/metadata/resourceVersion", live.GetResourceVersion()}, // makes a stale write a conflict
	})
	if err != nil {
		return err
	}
	_, err = client.Patch(ctx, live.GetName(), types.JSONPatchType, patch, meta.PatchOptions{FieldManager: Manager})
	return err
}

// keepScale keeps an apply from resetting the replica count: when an autoscaler owns it, and when the chart has stopped
// setting it. It returns a copy if it changes anything.
func keepScale(desired, live manifest.Object) manifest.Object {
	if live == nil || replicas(live) == nil || manifest.Map(desired.Object, "spec") == nil {
		return desired
	}
	var autoscaled, ours bool
	for _, entry := range live.GetManagedFields() {
		if !OwnsInSpec(entry, "replicas") {
			continue
		}
		if entry.Subresource == "scale" && !strings.HasPrefix(entry.Manager, "kubectl") {
			autoscaled = true
		}
		if ownManagers().Has(entry.Manager) {
			ours = true
		}
	}
	chartDroppedIt := replicas(desired) == nil && manifest.PodTemplate(desired) != nil
	switch {
	case autoscaled:
		desired = desired.DeepCopy()
		delete(manifest.Map(desired.Object, "spec"), "replicas")
	case ours && chartDroppedIt:
		desired = desired.DeepCopy()
		manifest.Map(desired.Object, "spec")["replicas"] = replicas(live)
	}
	return desired
}

func replicas(o manifest.Object) any { return manifest.Map(o.Object, "spec")["replicas"] }

// OwnsInSpec reports whether a manager owns a field of the spec, or some part of it.
func OwnsInSpec(entry meta.ManagedFieldsEntry, field string) bool {
	if entry.FieldsV1 == nil {
		return false
	}
	raw := entry.FieldsV1.GetRawBytes()
	key := "f:" + field
	if !bytes.Contains(raw, []byte(`"`+key+`"`)) { // which saves decoding most entries
		return false
	}
	var fields struct {
		Spec map[string]json.RawMessage `json:"f:spec"`
	}
	return json.Unmarshal(raw, &fields) == nil && fields.Spec[key] != nil
}
