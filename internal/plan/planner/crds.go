package planner

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/internal/plan/diff"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/step/apply"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

// checkCRDs finds which objects of crds/ need a write. They belong to no release, so one that cannot be updated safely is left with a note.
func (p *preparation) checkCRDs(ctx context.Context) ([]effect, error) {
	effects, notes := make([]effect, len(p.crds)), make([]string, len(p.crds))
	err := parallel.Each(p.crds, func(i int, crd manifest.Object) (err error) {
		label := manifest.RefOf(crd).Label(p.State.Namespace)
		effects[i], notes[i], err = p.checkCRD(ctx, crd)
		if notes[i] != "" {
			notes[i] = label + " was left as it is: " + notes[i]
		}
		if err == nil {
			return nil
		}
		t := trouble.About(manifest.RefOf(crd), p.State.Namespace, err)
		if t.Kind == trouble.Final && t.Fault != run.FaultCredentials {
			t.Kind, t.Hint = trouble.BadInput, "to leave crds/ out: --skip-crds"
		}
		return t
	})
	for i, e := range effects {
		if e.action != "" {
			p.rendered.CRDs = append(p.rendered.CRDs, p.crds[i])
		}
		if notes[i] != "" {
			p.warnings = append(p.warnings, notes[i])
		}
	}
	return effects, err
}

func (p *preparation) checkCRD(ctx context.Context, crd manifest.Object) (e effect, note string, err error) {
	live, err := apply.Get(ctx, p.Cluster, manifest.RefOf(crd))
	switch {
	case apierrors.IsForbidden(err):
		return e, "this account may not read it", nil
	case err != nil, live != nil && sameDefinition(crd, live):
		return e, "", err
	case live != nil && droppedVersion(crd, live) != "":
		return e, fmt.Sprintf("the chart's drops version %s, in which objects are stored", droppedVersion(crd, live)), nil
	}
	result, err := p.dryRun.One(ctx, crd, live, true)
	switch {
	case live == nil:
		return effect{action: release.Create, after: crd}, "", err
	case apierrors.IsForbidden(err):
		return e, "it differs from the chart's, but this account may not update it", nil
	case err != nil, diff.Equal(live, result):
		return e, "", err
	}
	return effect{release.Update, live, result}, "", nil
}

// sameDefinition spares the dry run for a CRD that has not changed, which for a large schema takes the API server seconds.
func sameDefinition(crd, live manifest.Object) bool {
	return within(crd.Object, live.Object) && reflect.DeepEqual(manifest.Map(crd.Object, "spec")["versions"], manifest.Map(live.Object, "spec")["versions"])
}

// within reports whether whole has all that part has. It may have more, such as defaults.
func within(part, whole any) bool {
	fields, isMap := part.(map[string]any)
	if !isMap {
		return part == nil || reflect.DeepEqual(part, whole)
	}
	others, _ := whole.(map[string]any)
	for key, value := range fields {
		if !within(value, others[key]) {
			return false
		}
	}
	return true
}

func droppedVersion(crd, live manifest.Object) string {
	stored, _ := manifest.Map(live.Object, "status")["storedVersions"].([]any)
	for _, name := range stored {
		if !slices.ContainsFunc(manifest.Maps(crd.Object, "spec", "versions"), func(version map[string]any) bool { return version["name"] == name }) {
			return fmt.Sprint(name)
		}
	}
	return ""
}
