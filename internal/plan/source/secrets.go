package source

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/release"
)

// Input is a source with the spec's values, on top of those in the Secrets that it refers to.
func Input(
	ctx context.Context, cluster *kube.Cluster, fetched *bundle.Source, spec release.Spec,
) (*bundle.Input, error) {
	values := release.Values{}
	for _, from := range spec.ValuesFrom {
		layer, err := secretValues(ctx, cluster, spec.Namespace, from)
		if err != nil {
			return nil, err
		}
		values = Merge(values, layer)
	}
	sensitive := slices.Concat(spec.Sensitive, TextsIn(values))
	return &bundle.Input{Source: fetched, Values: Merge(values, spec.Values), Sensitive: sensitive}, nil
}

func secretValues(
	ctx context.Context, cluster *kube.Cluster, namespace string, from release.SecretKey,
) (release.Values, error) {
	key := cmp.Or(from.Key, "values.yaml")
	secret, err := cluster.Secrets(namespace).Get(ctx, from.Secret, meta.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	if apierrors.IsNotFound(err) || secret.Data[key] == nil {
		return nil, trouble.Bad("valuesFrom: there is no Secret %s with a key %s in namespace %s",
			from.Secret, key, namespace)
	}
	values, err := ParseValues(fmt.Sprintf("Secret/%s/%s", from.Secret, key), secret.Data[key])
	if err != nil {
		return nil, trouble.Bad("%v", err)
	}
	return values, nil
}

// TextsIn lists the values as a template would print them, in order.
func TextsIn(values release.Values) []string {
	return slices.Sorted(slices.Values(manifest.Scalars(manifest.MapLeaves(values, func(value any) any {
		if number, isFloat := value.(float64); isFloat {
			return strconv.FormatFloat(number, 'f', -1, 64)
		}
		return value
	}))))
}
