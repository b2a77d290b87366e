package planner

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	helm "helm.sh/helm/v4/pkg/release/v1"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/plan/conventions"
	"github.com/belay/belay/internal/plan/render"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/release"
)

// events names the Helm events of an operation.
func events(operation release.Operation) (pre, post string) {
	if operation == release.Uninstall {
		operation = "delete"
	}
	return "pre-" + string(operation), "post-" + string(operation)
}

// compose makes the record, the objects and the hooks.
func (p *preparation) compose(ctx context.Context) error {
	parsed, err := p.composeRecord(ctx)
	if err != nil {
		return err
	}
	if err := p.composeHooks(p.past.subject(p.State, p.rendered.Record)); err != nil {
		return trouble.Bad("%v", err)
	}
	objects := manifest.Objects(parsed)
	everything := slices.Clone(objects)
	for _, hook := range p.rendered.Hooks {
		everything = append(everything, hook.Object)
	}
	p.rendered.Secrets = manifest.SecretValues(everything)
	if p.Earlier != nil {
		p.rendered.Secrets = append(p.rendered.Secrets, p.Earlier.Secrets...)
	}
	if err := p.applyConventions(ctx, parsed, everything); err != nil {
		return err
	}
	p.scope(append(everything, p.crds...))
	for _, o := range append(everything, p.crds...) {
		for _, warning := range manifest.Tidy(o) {
			p.warnings = append(p.warnings, manifest.RefOf(o).Label(p.State.Namespace)+": "+warning)
		}
	}
	p.nameHooks()
	if p.Earlier != nil {
		p.rendered.Dropped = identify(p.rendered.Hooks, knownHooks(p.Earlier), p.State.Release)
	}
	return p.composeEntries(parsed)
}

// composeRecord makes the record that the run writes, and returns the objects of its manifest.
func (p *preparation) composeRecord(ctx context.Context) (parsed []manifest.Parsed, err error) {
	var content *record.Release
	switch p.State.Operation {
	case release.Uninstall:
		return nil, nil
	case release.Rollback:
		content = p.past.target
		content.Version, content.Info = p.State.Revision, &helm.Info{Notes: content.Info.Notes, RollbackRevision: p.State.Target}
		if parsed, err = manifest.Parse(manifest.SplitRendered(content.Manifest)); err != nil {
			return nil, trouble.Bad("%v", err)
		}
	default:
		request := render.Request{Cluster: p.Cluster, Catalog: p.catalog, Run: p.State.Ref(), Options: p.State.Options, Timeout: p.State.Limits.Timeout, Input: p.input, Current: p.past.current}
		if p.Earlier != nil {
			request.Tape = p.Earlier.Tape
		}
		result, err := render.Render(ctx, request)
		if err != nil {
			return nil, err
		}
		content, parsed = result.Record, result.Objects
		p.crds, p.rendered.Tape = result.CRDs, result.Tape
	}
	labels := map[string]string{}
	content.Info.FirstDeployed, content.ApplyMethod = p.State.StartedAt, string(helm.ApplyMethodServerSideApply)
	if last := p.past.last; last != nil && p.State.Operation != release.Install {
		content.Info.FirstDeployed = last.Info.FirstDeployed
		maps.Copy(labels, last.Labels)
	}
	maps.Copy(labels, p.State.Options.Labels)
	maps.DeleteFunc(labels, func(_, value string) bool { return value == "null" }) // Helm's way to drop an inherited label
	p.rendered.Record, p.rendered.Labels = content, labels
	return parsed, nil
}

// composeHooks lists the run's hooks in Helm's order: by weight, then by name.
func (p *preparation) composeHooks(content *record.Release) error {
	if p.State.Options.NoHooks || content.Info.Status == record.Uninstalled {
		return nil
	}
	pre, post := events(p.State.Operation)
	for _, event := range []string{pre, post} {
		var ours []bundle.Hook
		for i, hook := range content.Hooks {
			if !slices.Contains(hook.Events, helm.HookEvent(event)) {
				continue
			}
			parsed, err := manifest.Parse([]manifest.Document{{File: hook.Path, Text: hook.Manifest}})
			if err != nil {
				return err
			}
			for _, one := range parsed {
				deletes := func(policy helm.HookDeletePolicy) bool { // Helm never deletes a CRD, and data goes only if the chart says so
					unset := len(hook.DeletePolicies) == 0 && policy == helm.HookBeforeHookCreation && !manifest.RefOf(one.Object).HoldsData()
					return !manifest.RefOf(one.Object).IsCRD() && (unset || slices.Contains(hook.DeletePolicies, policy))
				}
				ours = append(ours, bundle.Hook{
					Event: event, Object: one.Object, Index: i, Template: hook.Path,
					DeleteBefore: deletes(helm.HookBeforeHookCreation), DeleteSucceeded: deletes(helm.HookSucceeded), DeleteFailed: deletes(helm.HookFailed),
				})
			}
		}
		slices.SortStableFunc(ours, func(a, b bundle.Hook) int {
			x, y := content.Hooks[a.Index], content.Hooks[b.Index]
			return cmp.Or(cmp.Compare(x.Weight, y.Weight), cmp.Compare(x.Name, y.Name))
		})
		p.rendered.Hooks = append(p.rendered.Hooks, ours...)
	}
	return nil
}

func (p *preparation) nameHooks() {
	taken := map[string]int{}
	for i := range p.rendered.Hooks {
		hook := &p.rendered.Hooks[i]
		ref := manifest.RefOf(hook.Object)
		ref.Name = cmp.Or(ref.Name, hook.Object.GetGenerateName())
		hook.Step, hook.Digest = hook.Event+"/"+ref.Label(p.State.Namespace), manifest.Digest(p.State.ID, hook.Object)
		if ref.HoldsData() && (hook.DeleteBefore || hook.DeleteSucceeded) {
			p.warnings = append(p.warnings, "the delete policy of the hook "+hook.Step+" deletes it, with its data")
		}
		if taken[hook.Step]++; taken[hook.Step] > 1 {
			hook.Step += fmt.Sprintf("#%d", taken[hook.Step])
		}
	}
}

// applyConventions changes the objects, and the record with them, so that a rollback restores what really ran.
func (p *preparation) applyConventions(ctx context.Context, parsed []manifest.Parsed, everything []manifest.Object) error {
	if len(p.policy.Conventions) == 0 {
		return nil
	}
	content := p.rendered.Record
	// Hooks of other events are stored now, and run by a later rollback or uninstall.
	dormant := map[int][]manifest.Object{}
	for i, hook := range content.Hooks {
		if !slices.ContainsFunc(p.rendered.Hooks, func(h bundle.Hook) bool { return h.Index == i }) {
			stored, _ := manifest.Parse([]manifest.Document{{Text: hook.Manifest}}) // whoever runs it reports its faults
			dormant[i] = manifest.Objects(stored)
			everything = append(slices.Clip(everything), dormant[i]...)
		}
	}
	p.scope(everything)
	if p.State.Operation == release.Rollback {
		everything = slices.DeleteFunc(slices.Clone(everything), conventions.Applied)
	}
	result, err := p.policy.Apply(ctx, p.Cluster, everything)
	if p.skipped, p.warnings = result.Skipped, append(p.warnings, result.Notes...); err != nil || len(result.Changed) == 0 {
		return err
	}
	var joined strings.Builder
	for _, one := range parsed {
		fmt.Fprintf(&joined, "---\n# Source: %s\n%s", one.From.File, asYAML(one.Object))
	}
	content.Manifest = joined.String()
	for _, hook := range p.rendered.Hooks {
		dormant[hook.Index] = []manifest.Object{hook.Object}
	}
	for i, objects := range dormant {
		if len(objects) == 1 && result.Changed[objects[0]] {
			content.Hooks[i].Manifest = asYAML(objects[0])
		}
	}
	return nil
}

func asYAML(o manifest.Object) string {
	written, _ := yaml.Marshal(o.Object) // it came from JSON
	return string(written)
}

// scope gives each namespaced object a namespace, and takes it from the others.
func (p *preparation) scope(objects []manifest.Object) {
	clusterWide := map[string]bool{}
	for _, o := range slices.Concat(objects, p.crds) {
		if manifest.RefOf(o).IsCRD() {
			clusterWide[manifest.DefinedKind(o).String()] = manifest.String(o.Object, "spec", "scope") == "Cluster"
		}
	}
	for _, o := range objects {
		namespaced := !clusterWide[o.GroupVersionKind().GroupKind().String()]
		if ref, served := p.catalog.Served(manifest.RefOf(o)); served {
			resource, _ := p.catalog.Find(ref)
			namespaced = resource.Namespaced
		}
		if !namespaced {
			o.SetNamespace("")
		} else if o.GetNamespace() == "" {
			o.SetNamespace(p.State.Namespace)
		}
	}
}

func (p *preparation) composeEntries(parsed []manifest.Parsed) error {
	var objects []manifest.Object
	first := map[object.Key]manifest.Parsed{}
	for _, one := range parsed {
		ref := manifest.RefOf(one.Object)
		label := ref.Label(p.State.Namespace)
		earlier, twice := first[ref.Key()]
		fromChart := p.input == nil || p.input.Source.Chart
		switch {
		case ref.Name == "":
			return trouble.Bad("%s: the %s has only a generateName, which suits a hook; an object of the release needs a name", one.From.Origin(), ref.Kind)
		case twice && fromChart && reflect.DeepEqual(earlier.Object, one.Object): // as from a subchart that is included twice
			p.warnings = append(p.warnings, fmt.Sprintf("%s is defined twice, alike, in %s and %s", label, earlier.From.Origin(), one.From.Origin()))
		case twice:
			return trouble.Bad("%s is defined twice, in %s and in %s; remove one", label, earlier.From.Origin(), one.From.Origin())
		default:
			first[ref.Key()], objects = one, append(objects, one.Object)
		}
	}
	places, err := manifest.Order(objects, p.State.Namespace)
	if err != nil {
		return trouble.Bad("%v", err)
	}
	for i, o := range objects {
		manifest.Mark(o, p.State.Release, p.State.Namespace)
		p.rendered.Entries = append(p.rendered.Entries, bundle.Entry{Object: o, Place: places[i]})
	}
	return nil
}
