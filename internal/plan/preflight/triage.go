package preflight

import (
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
)

// triage says what a refusal in a dry run means. It is nothing if an earlier step of the run may remove its cause,
// trouble like any other if the cluster could not say, and bad input if it will stand.
func (c *checker) triage(ref object.Ref, err error) error {
	if err == nil {
		return nil
	}
	t := trouble.About(ref, c.namespace(), err)
	switch {
	case t.ErrorCode == run.CodeNotServed:
		if c.isOff() || c.brings(defines(ref)) {
			return nil
		}
		t.Message = fmt.Sprintf("the cluster does not serve the kind %s in %s", ref.Kind, ref.APIVersion)
		t.Hint = "check its apiVersion and kind, or install its CRD first; if a hook does that, add --no-preflight"
	case t.ErrorCode == run.CodeUnavailable && (c.isOff() || c.brings(defines(ref))): // the run may be what mends it
		return nil
	case isMissingNamespace(err):
		if ref.Namespace == c.namespace() && c.Applier.Options.CreateNamespace {
			missing := object.Ref{APIVersion: "v1", Kind: "Namespace", Name: ref.Namespace}
			c.Applier.Note(missing, "it does not exist yet; only a run with --create-namespace makes it")
		}
		if c.isOff() || c.bringsNamespace(ref.Namespace) {
			return nil
		}
		t.Hint = "create the namespace first; if a hook does that, add --no-preflight"
		if ref.Namespace == c.namespace() {
			t.Hint = "add --create-namespace"
		}
	case t.Kind == trouble.MayHeal && t.ErrorCode != run.CodeServer: // such as a quota, or a missing ServiceAccount
		return nil
	case t.ErrorCode == run.CodeWebhook && c.bringsWebhook():
		return nil
	case t.Kind != trouble.Final, t.ErrorCode == run.CodeCredentials:
		return t
	case t.ErrorCode == run.CodeInvalid && c.changesSchemaOf(ref):
		return nil
	case c.isOff() && t.ErrorCode != run.CodeNotOwned:
		return nil
	case t.ErrorCode == run.CodeDenied:
		t.Hint = "if a hook removes this obstacle, add --no-preflight"
	}
	t.Kind = trouble.BadInput
	return t
}

func isMissingNamespace(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsNotFound(err) {
		return false
	}
	details := status.Status().Details
	return details != nil && details.Kind == "namespaces"
}

// brings reports whether the run creates an object that matches.
func (c *checker) brings(match func(manifest.Object) bool) bool {
	return slices.ContainsFunc(c.CRDs, match) ||
		slices.ContainsFunc(c.Rendered.Entries, func(entry bundle.Entry) bool { return match(entry.Object) }) ||
		slices.ContainsFunc(c.Rendered.Hooks, func(hook bundle.Hook) bool { return match(hook.Object) })
}

// defines matches a CRD or an APIService that serves the object's kind.
func defines(ref object.Ref) func(manifest.Object) bool {
	kind := schema.GroupKind{Group: ref.Key().Group, Kind: ref.Kind}
	return func(o manifest.Object) bool {
		if o.GetKind() == "APIService" {
			return manifest.String(o.Object, "spec", "group") == kind.Group
		}
		return manifest.RefOf(o).IsCRD() && manifest.DefinedKind(o) == kind
	}
}

func (c *checker) bringsNamespace(name string) bool {
	if name == c.namespace() && c.Applier.Options.CreateNamespace {
		return true
	}
	return c.brings(func(o manifest.Object) bool { return o.GetKind() == "Namespace" && o.GetName() == name })
}

// bringsWebhook reports whether the run registers one of its own Services, which may be the one that does not answer.
func (c *checker) bringsWebhook() bool {
	ours := object.Set{}
	for _, entry := range c.Rendered.Entries {
		ours[entry.Ref().Key()] = true
	}
	return c.brings(func(o manifest.Object) bool { return manifest.Registers(o, ours) })
}

// changesSchemaOf reports whether the schema that refused an object may be about to change.
func (c *checker) changesSchemaOf(ref object.Ref) bool {
	if !slices.ContainsFunc(c.CRDs, defines(ref)) {
		return c.brings(defines(ref))
	}
	crds, _ := c.crdFindings() // Check reports its error
	return slices.ContainsFunc(crds.toWrite, defines(ref))
}
