package manifest

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func parsed(t *testing.T, text string) Object {
	all, err := Parse([]Document{{Text: text}})
	require.NoError(t, err)
	return all[0].Object
}

func TestDroppedFields(t *testing.T) {
	crd := func(version, spec string) Object {
		return parsed(t, "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: a}, "+
			"spec: {versions: [{name: "+version+", storage: true, "+
			"schema: {openAPIV3Schema: {properties: {spec: "+spec+"}}}}]}}")
	}
	const (
		one  = "{properties: {a: {}}}"
		two  = "{properties: {a: {}, b: {}}}"
		open = "{x-kubernetes-preserve-unknown-fields: true}"
	)
	openWith := func(field string) string {
		return "{x-kubernetes-preserve-unknown-fields: true, properties: {m: " + field + "}}"
	}
	each := func(field string) string { return "{additionalProperties: " + field + "}" }
	for name, row := range map[string]struct {
		live, changed Object
		want          []string
	}{
		"a new field":        {crd("v1", one), crd("v1", two), []string{}},
		"a dropped one":      {crd("v1", two), crd("v1", one), []string{".spec.b"}},
		"one within a list":  {crd("v1", "{items: "+two+"}"), crd("v1", "{items: "+one+"}"), []string{".spec[].b"}},
		"one that is kept":   {crd("v1", two), crd("v1", open), []string{}},
		"the unknown ones":   {crd("v1", open), crd("v1", two), []string{".spec.*"}},
		"a new text in them": {crd("v1", open), crd("v1", openWith("{type: string}")), []string{}},
		"a new object":       {crd("v1", open), crd("v1", openWith(one)), []string{".spec.m.*"}},
		"a new list":         {crd("v1", open), crd("v1", openWith("{items: "+one+"}")), []string{".spec.m[].*"}},
		"a schema for all":   {crd("v1", open), crd("v1", each(one)), []string{".spec.*.*"}},
		"a narrower one":     {crd("v1", each(two)), crd("v1", each(one)), []string{".spec.*.b"}},
		"the same one":       {crd("v1", each(two)), crd("v1", each(two)), []string{}},
		"by a new version":   {crd("v1", two), crd("v2", one), []string{".spec.b"}},
	} {
		require.Equal(t, row.want, droppedFields(row.live, row.changed), name)
	}
}

func TestAStatefulSetHoldsDataIfItTakesItsClaimsAlong(t *testing.T) {
	for policy, want := range map[string]bool{"Delete": true, "Retain": false} {
		set := parsed(t, "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: a}, "+
			"spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: "+policy+"}}}")
		require.Equal(t, want, HoldsData(set), policy)
	}
}

func TestScalingDownLosesDataOnlyByPolicy(t *testing.T) {
	set := func(replicas, policy string) Object {
		return parsed(t, "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: a}, "+
			"spec: {replicas: "+replicas+", persistentVolumeClaimRetentionPolicy: {whenScaled: "+policy+"}}}")
	}
	require.NotEmpty(t, Loss(set("3", "Delete"), set("2", "Delete")))
	require.Empty(t, Loss(set("3", "Delete"), set("4", "Delete")))
	require.Empty(t, Loss(set("3", "Delete"), set("null", "Delete")))
	require.NotEmpty(t, Loss(set("2", "Delete"), set("2, ordinals: {start: 1}", "Delete")))
	require.NotEmpty(t, Loss(set("2, ordinals: {start: 1}", "Delete"), set("null", "Delete")))
	require.Empty(t, Loss(set("2, ordinals: {start: 1}", "Delete"), set("3", "Delete")))
	require.Empty(t, Loss(set("0", "Delete"), set("2, ordinals: {start: 1}", "Delete")))
	require.Empty(t, Loss(set("3", "Retain"), set("2", "Retain")))
}

func TestALossGoesByWhatTheLiveObjectHas(t *testing.T) {
	const (
		set     = "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: a}, spec: "
		deletes = "{replicas: 3, persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}}"
		volume  = "{apiVersion: v1, kind: PersistentVolume, metadata: {name: a}, " +
			"spec: {persistentVolumeReclaimPolicy: "
		released = "Retain}, status: {phase: Released}}"
	)
	for name, c := range map[string]struct {
		live, changed string
		isLoss        bool
	}{
		"a policy that someone else has set": {set + deletes, set + "{replicas: 1}}", true},
		"a policy that the change turns off": {
			set + deletes, set + "{replicas: 1, persistentVolumeClaimRetentionPolicy: {whenScaled: Retain}}}", false,
		},
		"a released volume": {volume + released, volume + "Delete}}", true},
		"a bound volume":    {volume + "Retain}, status: {phase: Bound}}", volume + "Delete}}", false},
	} {
		live, err := Parse([]Document{{Text: c.live}})
		require.NoError(t, err)
		changed, err := Parse([]Document{{Text: c.changed}})
		require.NoError(t, err)
		require.Equal(t, c.isLoss, Loss(live[0].Object, changed[0].Object) != "", name)
	}
}
