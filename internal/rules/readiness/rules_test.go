package readiness

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/belay/belay/internal/rules/manifest"
)

// TestRules has a row for each thing that a kind's own status can say. The recordings cover pods.
func TestRules(t *testing.T) {
	const current = "observedGeneration: 2, "
	for _, row := range []struct {
		apiVersion, kind, fields string
		ready                    bool
		detail                   string
	}{
		{
			"apps/v1", "Deployment",
			"status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas: 1}",
			false, "not seen the change",
		},
		{
			"apps/v1", "Deployment",
			"status: {" + current + "replicas: 2, updatedReplicas: 1, availableReplicas: 1}",
			false, "0 of 1",
		},
		{
			"apps/v1", "Deployment",
			"status: {" + current + "replicas: 1, updatedReplicas: 1, availableReplicas: 1}",
			true, "1 of 1",
		},
		{"apps/v1", "Deployment", "spec: {paused: true}", true, "not waited for"},
		{
			"apps/v1", "StatefulSet",
			"spec: {replicas: 2}, status: {" + current + "replicas: 2, updatedReplicas: 1, availableReplicas: 2}",
			false, "1 of 2",
		},
		{
			"apps/v1", "StatefulSet",
			"spec: {updateStrategy: {type: OnDelete}}, status: {" + current + "replicas: 1}",
			true, "not waited for",
		},
		{
			"apps/v1", "DaemonSet",
			"status: {" + current + "desiredNumberScheduled: 3, updatedNumberScheduled: 2, numberAvailable: 3}",
			false, "2 of 3",
		},
		{"apps/v1", "DaemonSet", "status: {" + current + "}", true, "0 of 0"},
		{"apps/v1", "ReplicaSet", "status: {" + current + "availableReplicas: 1}", true, "1 of 1"},
		{"v1", "ReplicationController", "status: {" + current + "availableReplicas: 1}", true, "1 of 1"},
		{"v1", "ReplicationController", "status: {" + current + "replicas: 1}", false, "0 of 1"},
		{"batch/v1", "Job", "status: {active: 1}", false, "no pod yet"},
		{"batch/v1", "Job", "status: {conditions: [{type: Complete, status: 'True'}]}", true, "complete"},
		{"batch/v1", "Job", "spec: {suspend: true}", true, "not waited for"},
		{
			"batch/v1", "Job",
			"spec: {suspend: true}, metadata: {name: a, annotations: {helm.sh/hook: pre-install}}",
			false, "suspended",
		},
		{"v1", "Pod", "status: {phase: Failed}", false, "failed"},
		{"v1", "PersistentVolumeClaim", "status: {phase: Pending}", false, "pending"},
		{"v1", "Service", "spec: {type: LoadBalancer}", false, "no address"},
		{"apiextensions.k8s.io/v1", "CustomResourceDefinition", "status: {}", false, ""},
		{
			"apiregistration.k8s.io/v1", "APIService",
			"status: {conditions: [{type: Available, status: 'False', message: no endpoints}]}",
			false, "no endpoints",
		},
		{"a.test/v1", "Silent", "spec: {}", true, ""},
		{"a.test/v1", "Promising", "spec: {}", false, "no condition Ready"},
		{
			"a.test/v1", "Promising",
			"status: {conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}",
			false, "earlier generation",
		},
		{"a.test/v1", "Promising", "status: {conditions: [{type: Ready, status: 'True'}]}", true, ""},
	} {
		text := fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: a, uid: a, generation: 2}, %s}",
			row.apiVersion, row.kind, row.fields)
		parsed, err := manifest.Parse(manifest.Split("row", text))
		require.NoError(t, err)
		var o meta.Object = parsed[0].Object
		if typed, err := scheme.Scheme.New(parsed[0].Object.GroupVersionKind()); err == nil {
			require.NoError(t, scheme.Scheme.Convert(parsed[0].Object, typed, nil))
			o = typed.(meta.Object)
		}
		scene := NewScene(time.Now(), 0, NewMemory())
		scene.PodsHidden = true
		scene.Contracts = map[schema.GroupKind]Contract{{Group: "a.test", Kind: "Promising"}: {ReadyCondition: true}}
		result := scene.Judge(o)
		require.Equal(t, row.ready, result.Ready, text)
		require.Contains(t, result.Detail, row.detail, text)
	}
}
