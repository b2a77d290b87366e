package planner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/plan/conventions"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/release"
)

// applyConventions changes the objects, and the record with them, so that a rollback restores what really ran.
// objects are those of parsed, and those of the run's hooks.
func (p *planning) applyConventions(ctx context.Context, parsed []manifest.Parsed, objects []manifest.Object) error {
	if len(p.policy.Conventions) == 0 {
		return nil
	}
	hookObjects := p.hooksOfOtherEvents()
	objects = slices.Clone(objects)
	for _, i := range slices.Sorted(maps.Keys(hookObjects)) {
		objects = append(objects, hookObjects[i]...)
	}
	p.setNamespaces(objects)
	if p.Run.Operation == release.Rollback {
		objects = slices.DeleteFunc(objects, conventions.Applied)
	}
	result, err := p.policy.Apply(ctx, p.Cluster, objects)
	if err != nil {
		return err
	}
	p.skippedConventions = result.Skipped
	p.warnings = append(p.warnings, result.Notes...)
	if len(result.Changed) == 0 {
		return nil
	}

	content := p.rendered.Record
	content.Manifest = asManifest(parsed)
	for _, hook := range p.rendered.Hooks {
		hookObjects[hook.Index] = []manifest.Object{hook.Object}
	}
	for i, ofHook := range hookObjects {
		if len(ofHook) == 1 && result.Changed[ofHook[0]] {
			content.Hooks[i].Manifest = asYAML(ofHook[0])
		}
	}
	return nil
}

// hooksOfOtherEvents parses the hooks that are only stored now, and run by a later rollback or uninstall.
// They are keyed by their place in the record's list.
func (p *planning) hooksOfOtherEvents() map[int][]manifest.Object {
	objects := map[int][]manifest.Object{}
	for i, stored := range p.rendered.Record.Hooks {
		if slices.ContainsFunc(p.rendered.Hooks, func(hook bundle.Hook) bool { return hook.Index == i }) {
			continue
		}
		parsed, _ := manifest.Parse([]manifest.Document{{Text: stored.Manifest}}) // whoever runs it reports its faults
		objects[i] = manifest.Objects(parsed)
	}
	return objects
}

func asManifest(parsed []manifest.Parsed) string {
	var joined strings.Builder
	for _, one := range parsed {
		fmt.Fprintf(&joined, "---\n# Source: %s\n%s", one.From.File, asYAML(one.Object))
	}
	return joined.String()
}

func asYAML(o manifest.Object) string {
	written, _ := yaml.Marshal(o.Object) // it came from JSON
	return string(written)
}
