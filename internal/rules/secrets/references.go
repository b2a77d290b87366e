package secrets

import (
	"cmp"

	"github.com/belay/belay/internal/rules/manifest"
)

// Reference is a Secret that a pod can see.
type Reference struct {
	Namespace, Name string
	// Optional is set if the pod starts without it.
	Optional bool
}

// ReferredToBy lists the Secrets that a pod, or the pods of a workload, get as variables or as files.
func ReferredToBy(o manifest.Object) (references []Reference) {
	add := func(source map[string]any, nameField string) {
		if name := manifest.String(source, nameField); name != "" {
			references = append(references,
				Reference{Namespace: o.GetNamespace(), Name: name, Optional: source["optional"] == true})
		}
	}
	for _, container := range manifest.Containers(o) {
		for _, variable := range manifest.Maps(container, "env") {
			add(manifest.Map(variable, "valueFrom", "secretKeyRef"), "name")
		}
		for _, source := range manifest.Maps(container, "envFrom") {
			add(manifest.Map(source, "secretRef"), "name")
		}
	}
	for _, volume := range manifest.Maps(manifest.PodTemplate(o), "spec", "volumes") {
		add(manifest.Map(volume, "secret"), "secretName")
		for _, source := range manifest.Maps(volume, "projected", "sources") {
			add(manifest.Map(source, "secret"), "name")
		}
	}
	return references
}

// OutsideOf lists the Secrets that the objects refer to, and that are not among them. namespace is for those that name
// none.
func OutsideOf(objects []manifest.Object, namespace string) (references []Reference) {
	known := map[Reference]bool{}
	for _, o := range objects {
		if manifest.RefOf(o).Is("", "Secret") {
			known[Reference{Namespace: cmp.Or(o.GetNamespace(), namespace), Name: o.GetName()}] = true
		}
	}
	for _, o := range objects {
		for _, referred := range ReferredToBy(o) {
			referred = Reference{Namespace: cmp.Or(referred.Namespace, namespace), Name: referred.Name}
			if !known[referred] {
				known[referred] = true
				references = append(references, referred)
			}
		}
	}
	return references
}
