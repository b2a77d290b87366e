// Package v1alpha1 has the BelayRelease resource, which Belay's controller acts on.
//
// The comments on its fields are what `kubectl explain` prints. `make generate` makes the CRD from them.
//
// +kubebuilder:object:generate=true
// +groupName=belay.dev
package v1alpha1

import (
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Kind is that of the resource.
const Kind = "BelayRelease"

// GroupVersion is the resource's apiVersion.
var GroupVersion = schema.GroupVersion{Group: "belay.dev", Version: "v1alpha1"}

// AddToScheme registers the types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &BelayRelease{}, &BelayReleaseList{})
	meta.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
