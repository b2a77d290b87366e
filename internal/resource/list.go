package resource

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/internal/kube"
)

// List reads the BelayReleases in a namespace, or in all if that is empty. With a name, it reads only that one.
func List(ctx context.Context, cluster *kube.Cluster, namespace, name string) ([]v1alpha1.BelayRelease, error) {
	var options meta.ListOptions
	if name != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", name).String()
	}
	kind := v1alpha1.GroupVersion.WithResource("belayreleases")
	listed, err := cluster.Dynamic.Resource(kind).Namespace(namespace).List(ctx, options)
	switch {
	case apierrors.IsNotFound(err): // there is no such CRD
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("listing BelayReleases: %w", err)
	}
	var found v1alpha1.BelayReleaseList
	data, err := listed.MarshalJSON()
	if err == nil {
		err = json.Unmarshal(data, &found)
	}
	return found.Items, err
}
