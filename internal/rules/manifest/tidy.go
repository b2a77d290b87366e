package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Tidy makes an object fit for server-side apply with no change to its meaning, and says what its author should mend.
func Tidy(o Object) (warnings []string) {
	ForgetServerFields(o)
	if RefOf(o).IsCRD() || PodTemplate(o) != nil {
		delete(o.Object, "status")
	}
	spec := Map(PodTemplate(o), "spec")
	for _, container := range slices.Concat(Maps(spec, "initContainers"), Maps(spec, "containers")) {
		repeatedEnv := dropRepeats(container, "env", envKey)
		repeatedPorts := dropRepeats(container, "ports", portKey)
		for _, entry := range slices.Concat(repeatedEnv, repeatedPorts) {
			name := String(container, "name")
			warnings = append(warnings, fmt.Sprintf("container %q lists %s twice; the last one counts", name, entry))
		}
	}
	return warnings
}

func envKey(variable map[string]any) string { return "env " + String(variable, "name") }

func portKey(port map[string]any) string {
	return fmt.Sprintf("port %v/%s", port["containerPort"], cmp.Or(String(port, "protocol"), "TCP"))
}

// dropRepeats keeps the last entry for each key, as a kubelet does. It stands in the first one's place,
// where later variables can refer to it, unless it refers to variables itself.
func dropRepeats(container map[string]any, field string, key func(map[string]any) string) (repeated []string) {
	var kept []any
	var keys []string
	for _, entry := range Maps(container, field) {
		i := slices.Index(keys, key(entry))
		if i >= 0 {
			repeated = append(repeated, key(entry))
			if !strings.Contains(String(entry, "value"), "$(") {
				kept[i] = entry
				continue
			}
			kept = slices.Delete(kept, i, i+1)
			keys = slices.Delete(keys, i, i+1)
		}
		kept = append(kept, entry)
		keys = append(keys, key(entry))
	}
	if len(repeated) > 0 {
		container[field] = kept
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
