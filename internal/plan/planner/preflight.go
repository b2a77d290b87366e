package planner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/belay/belay/internal/plan/diff"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/step/apply"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

// checkObjects dry-runs every object at once.
func (p *preparation) checkObjects(ctx context.Context) ([]effect, error) {
	entries := p.rendered.Entries
	var served []object.Ref
	for _, entry := range entries {
		if _, found := p.catalog.Find(entry.Ref()); found && (p.past.last != nil || p.Earlier != nil) { // in a first install, the dry run tells all
			served = append(served, entry.Ref())
		}
	}
	survey, err := apply.Survey(ctx, p.Cluster, served, p.State.Namespace)
	if err != nil {
		return nil, err
	}
	effects := make([]effect, len(entries))
	err = parallel.Each(entries, func(i int, entry bundle.Entry) (err error) {
		effects[i], err = p.checkObject(ctx, &entries[i], survey)
		return p.triage(entry.Ref(), err)
	})
	return effects, errors.Join(err, p.rendered.CheckNames(p.Replace, p.State.Namespace))
}

func (p *preparation) checkObject(ctx context.Context, entry *bundle.Entry, survey apply.Live) (effect, error) {
	ref, e := entry.Ref(), effect{action: release.Create, after: entry.Object}
	if err := p.served(ref); err != nil {
		return e, err
	}
	_, known := survey[ref.Key()]
	dryRun := !p.State.Options.NoPreflight && !p.dryRun.Replaces(ref)
	if !known && dryRun {
		// The survey saw only what Helm manages. A dry run that creates shows that nothing else is there, and saves a read.
		if result, err := p.dryRun.One(ctx, entry.Object, nil, false); err == nil && result.GetResourceVersion() == "" {
			return e, nil
		}
	}
	live, err := survey.Of(ctx, p.Cluster, ref)
	if err != nil {
		return e, err
	}
	if live != nil {
		e.action, e.before = release.Update, live
		// The release's own namespace is there before the release, since the journal lives in it.
		ownNamespace := ref.Is("", "Namespace") && ref.Name == p.State.Namespace && manifest.Owner(live) == ""
		if err := p.dryRun.CheckOwner(live); err != nil && !ownNamespace {
			return e, err
		}
		if entry.Adopt = manifest.Owner(live) != p.dryRun.Owner(); p.dryRun.Replaces(ref) {
			e.action = release.Replace
		}
	}
	if !dryRun && live != nil {
		return e, nil
	}
	result, err := p.dryRun.One(ctx, entry.Object, live, entry.Adopt)
	if err != nil || live == nil {
		return e, err
	}
	if e.after = result; diff.Equal(live, result) && !apply.HasFormerFields(live) {
		e.action = ""
		if reflect.DeepEqual(manifest.Map(live.Object, "metadata")["managedFields"], manifest.Map(result.Object, "metadata")["managedFields"]) {
			entry.UnchangedAt = live.GetResourceVersion()
		}
	}
	return e, nil
}

// served saves asking the cluster again for each object of a kind that it has just said it does not serve.
func (p *preparation) served(ref object.Ref) error {
	if _, found := p.catalog.Find(ref); found {
		return nil
	}
	kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
	return &apimeta.NoKindMatchError{GroupKind: kind.GroupKind(), SearchedVersions: []string{kind.Version}}
}

func (p *preparation) checkHooks(ctx context.Context) error {
	if p.State.Options.NoPreflight {
		return nil
	}
	return parallel.Each(p.rendered.Hooks, func(_ int, hook bundle.Hook) error {
		ref := manifest.RefOf(hook.Object)
		if err := p.served(ref); err != nil {
			return p.triage(ref, err)
		}
		client, err := p.Cluster.ClientFor(ctx, ref)
		if err == nil {
			_, err = client.Create(ctx, hook.Object, meta.CreateOptions{DryRun: []string{meta.DryRunAll}, FieldValidation: meta.FieldValidationStrict})
		}
		if apierrors.IsAlreadyExists(err) { // it passed validation and admission first
			return nil
		}
		return p.triage(ref, apply.Explain(hook.Object, err))
	})
}

// brings reports whether the run creates an object that matches.
func (p *preparation) brings(match func(manifest.Object) bool) bool {
	return slices.ContainsFunc(p.crds, match) ||
		slices.ContainsFunc(p.rendered.Entries, func(entry bundle.Entry) bool { return match(entry.Object) }) ||
		slices.ContainsFunc(p.rendered.Hooks, func(hook bundle.Hook) bool { return match(hook.Object) })
}

// triage says what a refusal in a dry run means. It is nothing if an earlier step of the run may remove its cause,
// bad input if it will stand, and trouble like any other if the cluster could not say.
func (p *preparation) triage(ref object.Ref, err error) error {
	if err == nil {
		return nil
	}
	t := trouble.About(ref, p.State.Namespace, err)
	switch {
	case t.Fault == run.FaultNotServed:
		if p.State.Options.NoPreflight || p.bringsKind(ref) {
			return nil
		}
		t.Message = fmt.Sprintf("the cluster does not serve the kind %s in %s", ref.Kind, ref.APIVersion)
		t.Hint = "check its apiVersion and kind, or install its CRD first; if a hook does that, add --no-preflight"
	case isMissingNamespace(err):
		own := ref.Namespace == p.State.Namespace && p.State.Options.CreateNamespace
		if own || p.State.Options.NoPreflight || p.brings(func(o manifest.Object) bool { return o.GetKind() == "Namespace" && o.GetName() == ref.Namespace }) {
			return nil
		}
		if t.Hint = "create the namespace first; if a hook does that, add --no-preflight"; ref.Namespace == p.State.Namespace {
			t.Hint = "add --create-namespace"
		}
	case t.Kind == trouble.MayHeal && t.Fault != run.FaultServer, t.Fault == run.FaultWebhook && p.bringsWebhook():
		return nil
	case t.Kind != trouble.Final, t.Fault == run.FaultCredentials:
		return t
	case t.Fault == run.FaultInvalid && p.changesKind(ref), p.State.Options.NoPreflight && t.Fault != run.FaultNotOwned:
		return nil
	case t.Fault == run.FaultDenied:
		t.Hint = "if a hook removes this obstacle, add --no-preflight"
	}
	t.Kind = trouble.BadInput
	return t
}

func isMissingNamespace(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsNotFound(err) && status.Status().Details != nil && status.Status().Details.Kind == "namespaces"
}

func defines(ref object.Ref) func(manifest.Object) bool {
	return func(o manifest.Object) bool {
		if o.GetKind() == "APIService" {
			return manifest.String(o.Object, "spec", "group") == ref.Key().Group
		}
		return manifest.RefOf(o).IsCRD() && manifest.DefinedKind(o) == schema.GroupKind{Group: ref.Key().Group, Kind: ref.Kind}
	}
}

func (p *preparation) bringsKind(ref object.Ref) bool { return p.brings(defines(ref)) }

// changesKind reports whether the schema that refused an object may be about to change.
func (p *preparation) changesKind(ref object.Ref) bool {
	if slices.ContainsFunc(p.crds, defines(ref)) {
		<-p.crdsChecked
		return slices.ContainsFunc(p.rendered.CRDs, defines(ref))
	}
	return p.bringsKind(ref)
}

func (p *preparation) bringsWebhook() bool {
	ours := object.Set{}
	for _, entry := range p.rendered.Entries {
		ours[entry.Ref().Key()] = true
	}
	return p.brings(func(o manifest.Object) bool { return manifest.Registers(o, ours) })
}

// checkRecord refuses a record that the API server would not store.
func (p *preparation) checkRecord() error {
	content := p.rendered.Record
	if content == nil {
		return nil
	}
	for _, label := range record.SystemLabels() {
		if _, given := p.State.Options.Labels[label]; given {
			return trouble.Bad("the label %q is one of Helm's own (%s); choose another", label, strings.Join(record.SystemLabels(), ", "))
		}
	}
	if invalid := validation.ValidateLabels(p.rendered.Labels, field.NewPath("--labels")); len(invalid) > 0 {
		return trouble.Bad("%v", invalid[0])
	}
	encoded, err := record.Encode(content)
	const headroom = 4 << 10 // for a pause's description, and the hooks' results
	if err != nil || len(encoded)+headroom <= core.MaxSecretSize {
		return err
	}
	return trouble.Bad("the release's record would take %d KiB, and a Secret holds 1024; the largest parts are %s. Leave files out with .helmignore, or split the release",
		len(encoded)>>10, largestParts(content))
}

func largestParts(content *record.Release) string {
	sizes := map[string]int{}
	for _, file := range slices.Concat(content.Chart.Files, content.Chart.Templates) {
		sizes[file.Name] += len(file.Data)
	}
	for _, document := range manifest.SplitRendered(content.Manifest) {
		sizes["the output of "+document.File] += len(document.Text)
	}
	names := slices.SortedFunc(maps.Keys(sizes), func(a, b string) int { return cmp.Or(sizes[b]-sizes[a], cmp.Compare(a, b)) })
	names = names[:min(3, len(names))]
	for i, name := range names {
		names[i] = fmt.Sprintf("%s (%d KiB)", name, sizes[name]>>10)
	}
	return strings.Join(names, ", ")
}
