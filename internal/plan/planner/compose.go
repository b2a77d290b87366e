package planner

import (
	"context"
	"fmt"
	"maps"
	"slices"

	helm "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/belay/belay/internal/plan/render"
	"github.com/belay/belay/internal/rules/health"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// compose makes the record, the objects and the hooks.
func (p *planning) compose(ctx context.Context) error {
	parsed, err := p.composeRecord(ctx)
	if err != nil {
		return err
	}
	if err := p.composeHooks(); err != nil {
		return trouble.Bad("%v", err)
	}
	objects := manifest.Objects(parsed)
	for _, hook := range p.rendered.Hooks {
		objects = append(objects, hook.Object)
	}
	p.findSecrets(objects)
	p.warnOfIdleRules(manifest.Objects(parsed))
	if err := p.applyConventions(ctx, parsed, objects); err != nil {
		return err
	}
	withCRDs := slices.Concat(objects, p.crds)
	p.setNamespaces(withCRDs)
	if err := p.readEarlier(ctx); err != nil {
		return err
	}
	p.nameGenerated(parsed)
	for _, o := range withCRDs {
		for _, warning := range manifest.Tidy(o) {
			p.note(o, "%s", warning)
		}
	}
	p.nameHooks()
	if err := p.composeEntries(parsed); err != nil {
		return err
	}
	if p.BeforeFix != nil {
		known := knownHooks(p.BeforeFix)
		p.rendered.Dropped = identify(p.rendered.Hooks, known, p.Run.Release)
		p.rendered.Retired = retiredHooks(p.BeforeFix, p.rendered)
		continued := func(hook bundle.Hook) bool {
			return slices.ContainsFunc(known, func(old bundle.Hook) bool { return old.Key() == hook.Key() })
		}
		if err := p.carryTasksOver(continued); err != nil {
			return err
		}
	}
	if err := p.continueAmended(); err != nil {
		return err
	}
	p.spareObjects()
	p.compareHooks()
	p.recallEarlier()
	return nil
}

// warnOfIdleRules keeps a misspelt kind from leaving its objects to a laxer reader in silence.
func (p *planning) warnOfIdleRules(objects []manifest.Object) {
	var idle []string
	for _, rule := range p.Options.Readiness {
		if !slices.ContainsFunc(objects, func(o manifest.Object) bool { return health.IsFor(rule, o) }) {
			idle = append(idle, fmt.Sprintf("%.80q in %.80q", rule.Kind, rule.APIVersion))
		}
	}
	if len(idle) > 0 {
		p.warn("the release has no object for these readiness rules: %s", text.List(idle, 5))
	}
}

// composeRecord makes the record that the run writes, and returns the objects of its manifest.
func (p *planning) composeRecord(ctx context.Context) (parsed []manifest.Parsed, err error) {
	switch p.Run.Operation {
	case release.Uninstall:
		return nil, nil
	case release.Rollback:
		p.rendered.FromHelm3 = p.isFromHelm3(p.past.target)
		parsed, err = p.restoreTarget()
	default:
		p.rendered.FromHelm3 = p.Run.Operation == release.Upgrade && p.isFromHelm3(p.past.current)
		parsed, err = p.render(ctx)
	}
	if err != nil {
		return nil, err
	}
	content := p.rendered.Record
	content.Info.FirstDeployed = p.StartedAt
	method := helm.ApplyMethodServerSideApply
	labels := map[string]string{}
	if model := p.model(); model != nil {
		content.Info.FirstDeployed = p.past.last.Info.FirstDeployed
		method = helm.ApplyMethod(model.ApplyMethod)
		maps.Copy(labels, model.Labels)
	}
	p.rendered.ClientSide = !ptr.Deref(p.Options.ServerSide, method == helm.ApplyMethodServerSideApply)
	p.rendered.Strict = !p.isChart() && !p.Options.AllowUnknownFields
	content.ApplyMethod = string(helm.ApplyMethodServerSideApply)
	if p.rendered.ClientSide {
		content.ApplyMethod = string(helm.ApplyMethodClientSideApply)
	}
	maps.Copy(labels, p.Options.Labels)
	maps.DeleteFunc(labels, func(_, value string) bool { return value == "null" }) // Helm's way to drop a label
	p.rendered.Labels = labels
	return parsed, nil
}

func (p *planning) isFromHelm3(content *record.Release) bool {
	return content != nil && record.IsFromHelm3(p.Revisions.Record(content.Version), content)
}

// model is the revision from which the new one takes its labels and its way of applying, as in Helm. An install has
// none.
func (p *planning) model() *record.Release {
	switch {
	case p.past.last == nil, p.Run.Operation == release.Install:
		return nil
	case p.Run.Operation == release.Rollback:
		return p.past.target
	default:
		return p.past.last
	}
}

func (p *planning) restoreTarget() ([]manifest.Parsed, error) {
	content := new(*p.past.target)
	content.Version = p.Run.Revision
	content.Info = &helm.Info{Notes: content.Info.Notes, RollbackRevision: p.Target}
	p.rendered.Record = content
	parsed, err := manifest.Parse(manifest.SplitRendered(content.Manifest))
	if err != nil {
		return nil, trouble.Bad("%v", err)
	}
	return parsed, nil
}

func (p *planning) render(ctx context.Context) ([]manifest.Parsed, error) {
	request := render.Request{
		Cluster:   p.Cluster,
		Catalog:   p.catalog,
		Run:       p.Run,
		Options:   p.Options,
		Timeout:   p.Timeout,
		Input:     p.input,
		Current:   p.past.current,
		FromHelm3: p.rendered.FromHelm3,
		Upcoming:  p.Upcoming,
	}
	if p.BeforeFix != nil {
		request.Recording = p.BeforeFix.Recording
	}
	result, err := render.Render(ctx, request)
	if err != nil {
		p.failedAfterLookup = result.HasLookedUp
		return nil, err
	}
	p.noteRepeatable(ctx, request, result)
	p.rendered.Record = result.Record
	p.rendered.Recording = result.Recording
	p.crds = result.CRDs
	p.lookedUp = result.LookedUp
	p.warnings = append(p.warnings, result.Warnings...)
	return result.Objects, nil
}

// setNamespaces gives each namespaced object a namespace, and takes it from the others.
func (p *planning) setNamespaces(objects []manifest.Object) {
	// A kind that the cluster does not serve yet goes by the CRD that comes with it.
	clusterWide := map[schema.GroupKind]bool{}
	for _, o := range slices.Concat(p.Upcoming, objects, p.crds) {
		if manifest.RefOf(o).IsCRD() {
			clusterWide[manifest.DefinedKind(o)] = manifest.String(o.Object, "spec", "scope") == "Cluster"
		}
	}
	for _, o := range objects {
		namespaced := !clusterWide[o.GroupVersionKind().GroupKind()]
		if ref, served := p.catalog.Served(manifest.RefOf(o)); served {
			resource, _ := p.catalog.Find(ref)
			namespaced = resource.Namespaced
		}
		if !namespaced {
			o.SetNamespace("")
		} else if o.GetNamespace() == "" {
			o.SetNamespace(p.Run.Namespace)
		}
	}
}

// composeEntries marks the objects as the release's, and gives each its wave.
func (p *planning) composeEntries(parsed []manifest.Parsed) error {
	objects, err := p.distinctObjects(parsed)
	if err != nil {
		return err
	}
	ordered, err := manifest.Order(objects, p.Run.Namespace)
	if err != nil {
		return trouble.Bad("%v", err)
	}
	for _, unmet := range ordered.Unmet {
		if !p.isChart() {
			return trouble.Bad("%v", unmet)
		}
		p.warn("%v; that is not waited for", unmet)
	}
	for i, o := range objects {
		manifest.Mark(o, p.Run.Release, p.Run.Namespace)
		p.rendered.Entries = append(p.rendered.Entries, bundle.Entry{Object: o, Place: ordered.Places[i]})
	}
	return nil
}

// distinctObjects refuses an object with no name. Of one that a chart defines twice, the last counts, as in Helm 4.
func (p *planning) distinctObjects(parsed []manifest.Parsed) ([]manifest.Object, error) {
	var distinct []manifest.Parsed
	index := map[object.Key]int{}
	for _, one := range parsed {
		ref := manifest.RefOf(one.Object)
		i, twice := index[ref.Key()]
		switch {
		case ref.Name == "":
			return nil, trouble.Bad("%s: the %s has only a generateName, which suits a hook; "+
				"an object of the release needs a name", one.From.Origin(), ref.Kind)
		case !twice:
			index[ref.Key()] = len(distinct)
			distinct = append(distinct, one)
		case p.isChart():
			p.warn("%s is defined twice, in %s and in %s; the last one counts",
				p.label(one.Object), distinct[i].From.Origin(), one.From.Origin())
			distinct[i] = one
		default:
			return nil, trouble.Bad("%s is defined twice, in %s and in %s; remove one",
				p.label(one.Object), distinct[i].From.Origin(), one.From.Origin())
		}
	}
	return manifest.Objects(distinct), nil
}
