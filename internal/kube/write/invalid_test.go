package write

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/internal/kube/kubetest"
)

func TestExplainNamesTheFieldAndNeverItsValue(t *testing.T) {
	server := apierrors.NewInternalError(errors.New("the server's own words"))
	for _, row := range []struct{ fields, want string }{
		{
			"kind: Pod, spec: {containers: [{name: a}, {resources: {limits: {memory: 1Gi, cpu: 1core}}}]}",
			"spec.containers[1].resources.limits.cpu: quantities must match",
		},
		{"kind: Secret, data: {a: YQ==, p: canary!}", "data.p: expected text in base64"},
		{"kind: Secret, stringData: {db: {password: canary}}", "stringData.db: expected string, got object"},
		{"kind: Secret, stringData: [canary]", "stringData: expected a map of string, got array"},
		{"kind: Service, spec: {ports: [{port: eighty}]}", "spec.ports[0].port: expected int32, got string"},
		{"kind: ConfigMap, data: {a: b}", "the server's own words"},
		{"kind: Widget, spec: {size: large}", "the server's own words"},
	} {
		err := Explain(kubetest.Object(t, "{apiVersion: v1, metadata: {name: a}, "+row.fields+"}"), server)
		require.ErrorContains(t, err, row.want)
		require.NotContains(t, err.Error(), "canary")
	}
}
