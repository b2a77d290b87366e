package preflight

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/util/text"
)

// triage says what a refusal in a dry run means. It is nothing if an earlier step or release may remove its cause,
// trouble like any other if the cluster could not say, and bad input if it will stand.
func (c *checker) triage(ref object.Ref, err error) error {
	if err == nil {
		return nil
	}
	t := trouble.About(ref, c.namespace(), err)
	isNamespaceMissing := isMissingNamespace(err)
	if isNamespaceMissing && ref.Namespace == c.namespace() && c.Applier.Options.CreateNamespace && !c.IsForReview {
		missing := object.Ref{APIVersion: "v1", Kind: "Namespace", Name: ref.Namespace}
		c.Applier.Note(missing, "it does not exist yet; the run would create it, but a dry run does not")
	}
	if why := c.excuse(ref, t, isNamespaceMissing); why != "" {
		c.excused.add(ref.Label(c.namespace()), why)
		return nil
	}
	switch {
	case t.ErrorCode == run.CodeNotServed:
		t.Message = fmt.Sprintf("the cluster does not serve the kind %s in %s", ref.Kind, ref.APIVersion)
		t.Hint = "check its apiVersion and kind, or install its CRD first; if a hook does that, add --no-preflight"
	case isNamespaceMissing && ref.Namespace == c.namespace():
		t.Hint = "add --create-namespace"
	case isNamespaceMissing:
		t.Hint = "create the namespace first; if a hook does that, add --no-preflight"
	case t.Kind != trouble.Final, t.ErrorCode == run.CodeCredentials:
		return t
	case t.ErrorCode == run.CodeDenied:
		t.Hint = "if a hook removes this obstacle, add --no-preflight"
	}
	t.Kind = trouble.BadInput
	return t
}

// excuse says why a refusal need not stand once the object has its turn, or is empty.
func (c *checker) excuse(ref object.Ref, t trouble.Trouble, isNamespaceMissing bool) string {
	code := t.ErrorCode
	isAboutAPI := code == run.CodeNotServed || code == run.CodeUnavailable
	isCertain := t.Kind == trouble.Final && code != run.CodeCredentials && code != run.CodeNotOwned
	switch {
	case isAboutAPI && c.brings(defines(ref)):
		return "the CRD or the API for this kind is not installed yet"
	case isAboutAPI && c.AfterOthers:
		return "the cluster does not serve this kind, and no chart has its CRD; an operator would have to add that"
	case isNamespaceMissing && c.bringsNamespace(ref.Namespace):
		return "the namespace does not exist yet"
	case c.isOff() && (isAboutAPI || isNamespaceMissing || isCertain):
		return "the dry run is turned off"
	case code == run.CodeNotServed, isNamespaceMissing:
		return ""
	case t.Kind == trouble.MayHeal && code != run.CodeServer:
		return "something that it needs is missing, such as a ServiceAccount or room in a quota"
	case code == run.CodeWebhook && (c.AfterOthers || c.bringsWebhook()):
		return "a webhook does not answer yet"
	case isCertain && code == run.CodeInvalid && c.changesSchemaOf(ref):
		return "the CRD for this kind refuses it, and is about to change"
	default:
		return ""
	}
}

// excused has the labels of objects by their excuse. It is safe for concurrent use.
type excused struct {
	mu     sync.Mutex
	labels map[string][]string
}

func (e *excused) add(label, why string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.labels == nil {
		e.labels = map[string][]string{}
	}
	e.labels[why] = append(e.labels[why], label)
}

func (e *excused) lines() (lines []string) {
	for _, why := range slices.Sorted(maps.Keys(e.labels)) {
		labels := slices.Compact(slices.Sorted(slices.Values(e.labels[why])))
		lines = append(lines, text.Line(text.List(labels, 5), 1000)+": "+why)
	}
	return lines
}

func isMissingNamespace(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsNotFound(err) {
		return false
	}
	details := status.Status().Details
	return details != nil && details.Kind == "namespaces"
}

// brings reports whether the run, or a release before it, creates an object that matches.
func (c *checker) brings(match func(manifest.Object) bool) bool {
	return slices.ContainsFunc(c.CRDs, match) || slices.ContainsFunc(c.Upcoming, match) ||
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
	return slices.ContainsFunc(slices.Concat(crds.toWrite, c.Upcoming), defines(ref))
}
