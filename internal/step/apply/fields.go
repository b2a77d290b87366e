package apply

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

// formerSelves are the managers under which the release's own fields may have been written: by Helm 3, or by Flux.
func formerSelves() sets.Set[string] { return sets.New(Manager, fluxManager, "before-first-apply") }

func onlyFormerSelves(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && !slices.ContainsFunc(status.Status().Details.Causes, func(cause meta.StatusCause) bool {
		return !formerSelves().Has(trouble.Manager(cause))
	})
}

// HasFormerFields reports whether some of the object's fields were written client-side, or by Flux.
// Until they are handed over, an apply cannot remove them.
func HasFormerFields(live manifest.Object) bool {
	return live != nil && slices.ContainsFunc(live.GetManagedFields(), isFormer)
}

func isFormer(entry meta.ManagedFieldsEntry) bool {
	ours := entry.Manager == Manager && entry.Operation == meta.ManagedFieldsOperationApply
	return !ours && entry.Subresource == "" && (entry.Manager == Manager || entry.Manager == fluxManager)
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
	if err == nil {
		_, err = client.Patch(ctx, live.GetName(), types.JSONPatchType, patch, meta.PatchOptions{FieldManager: Manager})
	}
	return err
}

// keepScale keeps an apply from resetting the replica count: when an autoscaler owns it, and when the chart has stopped setting it.
func keepScale(desired, live manifest.Object) manifest.Object {
	if live == nil || manifest.Map(live.Object, "spec")["replicas"] == nil || manifest.Map(desired.Object, "spec") == nil {
		return desired
	}
	var autoscaled, ours bool
	for _, entry := range live.GetManagedFields() {
		if ownsReplicas(entry) {
			autoscaled = autoscaled || entry.Subresource == "scale" && !strings.HasPrefix(entry.Manager, "kubectl")
			ours = ours || formerSelves().Has(entry.Manager)
		}
	}
	dropped := manifest.Map(desired.Object, "spec")["replicas"] == nil && manifest.PodTemplate(desired) != nil
	if !autoscaled && (!dropped || !ours) {
		return desired
	}
	desired = desired.DeepCopy()
	spec := manifest.Map(desired.Object, "spec")
	if spec["replicas"] = manifest.Map(live.Object, "spec")["replicas"]; autoscaled {
		delete(spec, "replicas")
	}
	return desired
}

func ownsReplicas(entry meta.ManagedFieldsEntry) bool { return ownsInSpec(entry, "replicas") }

// ownsInSpec reports whether a manager owns a field of the spec, or some part of it.
func ownsInSpec(entry meta.ManagedFieldsEntry, field string) bool {
	var fields struct {
		Spec map[string]json.RawMessage `json:"f:spec"`
	}
	return entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+field+`"`)) &&
		json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) == nil && fields.Spec["f:"+field] != nil
}
