package manifest

import (
	"cmp"
	"fmt"
	"slices"
)

// Tidy makes an object fit to be applied with no change to its meaning, and says what its author should fix.
func Tidy(o Object) (warnings []string) {
	ForgetServerFields(o)
	if RefOf(o).IsCRD() || PodTemplate(o) != nil {
		delete(o.Object, "status")
	}
	if RefOf(o).Is("", "Secret") {
		FoldStringData(o)
	}
	for _, container := range Containers(o) {
		name := String(container, "name")
		for _, variable := range repeats(Maps(container, "env"), envKey) {
			warnings = append(warnings, fmt.Sprintf("container %q lists %s twice; the last one counts", name, variable))
		}
		for _, port := range repeats(Maps(container, "ports"), portKey) {
			warnings = append(warnings, fmt.Sprintf("container %q lists %s twice", name, port))
		}
	}
	return warnings
}

// Containers lists those of the object's pod template, init containers first.
func Containers(o Object) []map[string]any {
	spec := Map(PodTemplate(o), "spec")
	return slices.Concat(Maps(spec, "initContainers"), Maps(spec, "containers"))
}

func envKey(variable map[string]any) string { return "env " + String(variable, "name") }

func portKey(port map[string]any) string {
	return fmt.Sprintf("port %v/%s", port["containerPort"], protocolOf(port))
}

func protocolOf(port map[string]any) string { return cmp.Or(String(port, "protocol"), "TCP") }

func repeats(entries []map[string]any, key func(map[string]any) string) (repeated []string) {
	seen := map[string]int{}
	for _, entry := range entries {
		seen[key(entry)]++
		if seen[key(entry)] == 2 {
			repeated = append(repeated, key(entry))
		}
	}
	return repeated
}

var serverFields = []string{"creationTimestamp", "resourceVersion", "uid", "generation", "managedFields", "selfLink"}

// ForgetServerFields removes the metadata that only the API server may set.
func ForgetServerFields(o Object) {
	metadata := Map(o.Object, "metadata")
	for _, field := range serverFields {
		delete(metadata, field)
	}
}

// ForgetRunAnnotations removes what earlier runs have noted on a live object.
func ForgetRunAnnotations(o Object) {
	for _, annotation := range []string{ReplacedAnnotation, StampAnnotation, TTLAnnotation} {
		delete(Map(o.Object, "metadata", "annotations"), annotation)
	}
}
