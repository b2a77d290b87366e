package serverside

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/kube/kubetest"
	"github.com/belay/belay/internal/rules/manifest"
)

func TestKeepScale(t *testing.T) {
	const (
		helm       = "manager: helm"
		autoscaler = "manager: hpa, subresource: scale"
		kubectl    = "manager: kubectl, subresource: scale"
	)
	deployment := func(replicas, owner string) manifest.Object {
		return kubetest.Object(t, fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment,
			metadata: {name: web, managedFields: [{%s, fieldsV1: {"f:spec": {"f:replicas": {}}}}]},
			spec: {replicas: %s, template: {spec: {containers: [{name: web}]}}}}`, owner, replicas))
	}
	for name, row := range map[string]struct {
		chart, owner string
		want         any
	}{
		"the chart's own count":                    {"2", helm, int64(2)},
		"an autoscaler keeps its count":            {"2", autoscaler, nil},
		"a person's count is a conflict":           {"2", kubectl, int64(2)},
		"a count that the chart has dropped stays": {"null", helm, int64(7)},
	} {
		desired := deployment(row.chart, helm)
		require.Equal(t, row.want, replicas(keepScale(desired, deployment("7", row.owner))), name)
		require.Equal(t, deployment(row.chart, helm), desired, "the bundle's object stays as it is")
	}
}

func TestWhichFieldsAreFormerOnes(t *testing.T) {
	const apply, update = meta.ManagedFieldsOperationApply, meta.ManagedFieldsOperationUpdate
	for _, row := range []struct {
		entry meta.ManagedFieldsEntry
		want  bool
	}{
		{meta.ManagedFieldsEntry{Manager: Manager, Operation: apply}, false},
		{meta.ManagedFieldsEntry{Manager: Manager, Operation: update}, true},
		{meta.ManagedFieldsEntry{Manager: fluxManager, Operation: apply}, true},
		{meta.ManagedFieldsEntry{Manager: fluxManager, Operation: update, Subresource: "status"}, false},
		{meta.ManagedFieldsEntry{Manager: "kubectl-edit", Operation: update}, false},
	} {
		require.Equal(t, row.want, isFormer(row.entry), "%+v", row.entry)
	}
}
