package preflight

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
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

type crdFindings struct {
	effects []Effect
	toWrite []manifest.Object
}

// crdFinding is about one object of crds/.
type crdFinding struct {
	effect Effect
	// whyLeft says why it is left as it is, though it may differ from the chart's.
	whyLeft string
}

// checkCRDs finds which objects of crds/ need a write. They belong to no release, so one that cannot be updated safely
// is left with a warning.
func (c *checker) checkCRDs(ctx context.Context) (crdFindings, error) {
	each := make([]crdFinding, len(c.CRDs))
	err := parallel.Each(c.CRDs, func(i int, crd manifest.Object) (err error) {
		each[i], err = c.checkCRD(ctx, crd)
		if err == nil {
			return nil
		}
		t := trouble.About(manifest.RefOf(crd), c.namespace(), err)
		if t.Kind == trouble.Final && t.ErrorCode != run.CodeCredentials {
			t.Kind = trouble.BadInput
			t.Hint = "to leave crds/ out: --skip-crds"
		}
		return t
	})
	var all crdFindings
	for i, found := range each {
		crd := c.CRDs[i]
		all.effects = append(all.effects, found.effect)
		if found.effect.Action != "" {
			all.toWrite = append(all.toWrite, crd)
		}
		if found.whyLeft != "" {
			c.Applier.Note(manifest.RefOf(crd), "left as it is, since %s", found.whyLeft)
		}
	}
	return all, err
}

func (c *checker) checkCRD(ctx context.Context, crd manifest.Object) (crdFinding, error) {
	live, err := c.Applier.Cluster.Get(ctx, manifest.RefOf(crd))
	switch {
	case apierrors.IsForbidden(err):
		return crdFinding{whyLeft: "this account may not read it"}, nil
	case err != nil:
		return crdFinding{}, err
	case live == nil:
		_, err := c.Applier.Apply(ctx, crd, nil)
		return crdFinding{effect: Effect{Action: release.Create, After: crd}}, err
	case live.GetDeletionTimestamp() != nil:
		return crdFinding{effect: c.recreation(crd)}, nil
	case sameDefinition(crd, live):
		return crdFinding{}, nil
	case c.Applier.IsAnotherReleases(live):
		return crdFinding{
			whyLeft: "it differs from the chart's, and belongs to the release " + manifest.Owner(live),
		}, nil
	}
	if version := droppedVersion(crd, live); version != "" {
		return crdFinding{whyLeft: "the chart's drops version " + version + ", in which objects are stored"}, nil
	}
	result, err := c.Applier.Apply(ctx, crd, live)
	switch {
	case err != nil && trouble.Classify(err).ErrorCode == run.CodeConflict:
		return crdFinding{whyLeft: "it differs from the chart's, and another tool manages it (" +
			trouble.Classify(err).Message + "); --force-conflicts writes the chart's"}, nil
	case err != nil && trouble.Classify(err).ErrorCode == run.CodeImmutable:
		return crdFinding{whyLeft: "the chart's cannot replace it: " + trouble.Classify(err).Message}, nil
	case apierrors.IsForbidden(err):
		return crdFinding{whyLeft: "it differs from the chart's, but this account may not update it"}, nil
	case err != nil:
		return crdFinding{}, err
	case diff.Equal(live, result):
		return crdFinding{}, nil
	default:
		c.Applier.Note(manifest.RefOf(crd), "updated from crds/, which Helm would not do; --skip-crds leaves it")
		return crdFinding{effect: Effect{Action: release.Update, Before: live, After: result}}, nil
	}
}

// sameDefinition spares the dry run for a CRD that has not changed, which for a large schema takes the API server
// seconds.
func sameDefinition(crd, live manifest.Object) bool {
	return within(crd.Object, live.Object) && reflect.DeepEqual(versions(crd), versions(live))
}

func versions(crd manifest.Object) []map[string]any {
	return manifest.Maps(crd.Object, "spec", "versions")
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

// droppedVersion is a version in which objects are stored and that the chart's CRD does not have, or "".
func droppedVersion(crd, live manifest.Object) string {
	stored, _ := manifest.Map(live.Object, "status")["storedVersions"].([]any)
	for _, name := range stored {
		if !slices.ContainsFunc(versions(crd), func(version map[string]any) bool { return version["name"] == name }) {
			return fmt.Sprint(name)
		}
	}
	return ""
}
