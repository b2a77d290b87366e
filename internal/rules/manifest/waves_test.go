package manifest

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOrder(t *testing.T) {
	after := func(name, targets string) string {
		metadata := fmt.Sprintf("{name: %s, namespace: ns, annotations: {%s: '%s'}}", name, dependsOn, targets)
		return "{apiVersion: v1, kind: ConfigMap, metadata: " + metadata + "}"
	}
	const (
		service = "{apiVersion: v1, kind: Service, metadata: {name: hook, namespace: ns}}"
		crd     = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: w},
  spec: {group: a.test, names: {kind: Widget}}}`
		widget  = "{apiVersion: a.test/v1, kind: Widget, metadata: {name: one}}"
		webhook = `{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration,
  metadata: {name: w},
  webhooks: [{clientConfig: {service: {namespace: ns, name: hook}}, rules: [{apiGroups: [a.test]}]}]}`
		api = `{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: w},
  spec: {service: {namespace: ns, name: hook}}}`
	)
	for name, row := range map[string]struct {
		objects []string
		waves   []int
		err     string
	}{
		"no dependency": {objects: []string{service, after("a", "")}, waves: []int{0, 0}},
		"a chain": {
			objects: []string{
				after("a", "/ConfigMap/b, /Service/hook"),
				after("b", "/namespaces/ns/Service/hook"),
				service,
			},
			waves: []int{2, 1, 0},
		},
		"a CRD":                     {objects: []string{widget, crd}, waves: []int{1, 0}},
		"a webhook and its subject": {objects: []string{widget, crd, webhook, service}, waves: []int{2, 0, 1, 0}},
		"another's webhook server":  {objects: []string{webhook}, waves: []int{0}},
		"an APIService":             {objects: []string{api, service}, waves: []int{1, 0}},
		"a cycle":                   {objects: []string{after("a", "/ConfigMap/a")}, err: "ConfigMap/a → ConfigMap/a"},
		"an unknown target": {
			objects: []string{after("a", "/ConfigMap/b")},
			err:     "/ConfigMap/b, which is not in the release",
		},
		"a malformed target": {objects: []string{after("a", "b")}, err: "GROUP/KIND/NAME"},
	} {
		t.Run(name, func(t *testing.T) {
			parsed, err := Parse(Split("test", strings.Join(row.objects, "\n---\n")))
			require.NoError(t, err)
			ordered, err := Order(Objects(parsed), "ns")
			err = errors.Join(append(ordered.Unmet, err)...)
			if row.err != "" {
				require.ErrorContains(t, err, row.err)
				return
			}
			require.NoError(t, err)
			for i, place := range ordered.Places {
				require.Equal(t, row.waves[i], place.Wave, "object %d", i)
			}
		})
	}
}
