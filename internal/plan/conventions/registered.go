package conventions

import (
	"context"
	"encoding/json"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/util/logs"
)

// Group is the API group of ClusterPodConventions.
const Group = "conventions.carto.run"

var clusterPodConventions = schema.GroupVersionResource{
	Group: Group, Version: "v1alpha1", Resource: "clusterpodconventions",
}

// Registered reads the cluster's ClusterPodConventions. There are none where it has no such CRD.
func Registered(ctx context.Context, cluster *kube.Cluster) (registered []Convention, _ error) {
	list, err := cluster.Dynamic.Resource(clusterPodConventions).List(ctx, meta.ListOptions{})
	if err != nil {
		return nil, kube.IgnoreNotFound(err)
	}
	for _, item := range list.Items {
		registered = append(registered, decodeRegistration(ctx, &item))
	}
	return registered, nil
}

// decodeRegistration reads a ClusterPodConvention. One that does not decode is left without a client, and fails when it
// is called.
func decodeRegistration(ctx context.Context, o manifest.Object) Convention {
	var registration struct {
		Spec struct {
			Convention
			Webhook struct {
				ClientConfig ClientConfig `json:"clientConfig"`
				Certificate  *certificate `json:"certificate"`
			} `json:"webhook"`
		} `json:"spec"`
	}
	data, _ := o.MarshalJSON() // it came from JSON
	err := json.Unmarshal(data, &registration)
	logs.Dropped(ctx, "decoding a ClusterPodConvention", err)

	convention := registration.Spec.Convention
	convention.Name = o.GetName()
	convention.ClientConfig = registration.Spec.Webhook.ClientConfig
	convention.certificate = registration.Spec.Webhook.Certificate
	return convention
}
