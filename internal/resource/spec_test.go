package resource

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	core "k8s.io/api/core/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/release"
)

// jsonPaths lists a type's JSON fields, and those within them.
func jsonPaths(prefix string, of reflect.Type) (paths []string) {
	for of.Kind() == reflect.Pointer || of.Kind() == reflect.Slice {
		of = of.Elem()
	}
	if of.Kind() != reflect.Struct {
		return nil
	}
	for _, field := range reflect.VisibleFields(of) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			paths = append(append(paths, prefix+name), jsonPaths(prefix+name+".", field.Type)...)
		}
	}
	return paths
}

func TestEveryOptionHasItsNameFromTheSpecOfARun(t *testing.T) {
	options := jsonPaths("", reflect.TypeFor[v1alpha1.RunOptions]())
	require.Contains(t, options, "checks.prometheus.service.port")
	require.Subset(t, jsonPaths("", reflect.TypeFor[release.Spec]()), options)
}

func TestTheOptionsOfAResource(t *testing.T) {
	r := &v1alpha1.BelayRelease{Spec: v1alpha1.Spec{Source: v1alpha1.Source{Chart: "shop"}}}
	r.Name, r.Namespace, r.Spec.Timeout = "shop", "prod", "90s"
	spec, err := RunSpec(r)
	require.NoError(t, err)
	require.Equal(t, 10, spec.HistoryMax)
	require.EqualValues(t, 90*time.Second, *spec.Timeout)

	r.Spec.Readiness = []v1alpha1.ReadinessRule{{APIVersion: "a.test/v1", Kind: "A", Current: "(("}}
	_, err = RunSpec(r)
	require.ErrorContains(t, err, "current")
}

func TestThePublicIDSaysNothingOfASecretsValues(t *testing.T) {
	read := func(password, replicas string) Input {
		secret := &core.Secret{
			ObjectMeta: meta.ObjectMeta{Name: "s", Namespace: "prod"},
			Data:       map[string][]byte{"values.yaml": []byte("db: {password: " + password + "}")},
		}
		r := &v1alpha1.BelayRelease{ObjectMeta: secret.ObjectMeta}
		r.Spec.ValuesFrom = []v1alpha1.ValuesFrom{{Kind: "Secret", Name: "s"}}
		r.Spec.Values = &apiextensions.JSON{Raw: []byte(`{"db": {"replicas": ` + replicas + `}}`)}
		values, err := Reader{Cluster: &kube.Cluster{Typed: fake.NewClientset(secret)}}.Values(t.Context(), r)
		require.NoError(t, err)
		return Input{Values: values}
	}
	require.NotEqual(t, read("a", "1").Digest(), read("b", "1").Digest())
	require.Equal(t, read("a", "1").PublicID(), read("b", "1").PublicID())
	require.NotEqual(t, read("a", "1").PublicID(), read("a", "2").PublicID())
}

func TestCycle(t *testing.T) {
	for graph, want := range map[string]string{
		"ab bc":       "",
		"aa":          "aa",
		"ab bc ca":    "abca",
		"ab ac bd cd": "",
		"ab bc cb":    "", // it is not this resource's
		"ab bc cb ca": "abca",
	} {
		dependenciesOf := func(key Key) (keys []Key) {
			for edge := range strings.FieldsSeq(graph) {
				if edge[:1] == key.Name {
					keys = append(keys, Key{Name: edge[1:]})
				}
			}
			return keys
		}
		var found string
		for _, key := range Cycle(Key{Name: "a"}, dependenciesOf) {
			found += key.Name
		}
		require.Equal(t, want, found, graph)
	}
}
