package diff

import (
	"strings"

	"github.com/belay/belay/internal/rules/manifest"
)

// Leaves has a digest of each smallest part of some JSON data, by its path. A null counts as nothing.
func Leaves(data map[string]any) map[string]string {
	leaves := map[string]string{}
	var visit func(path string, value any)
	visit = func(path string, value any) {
		parts := partsOf(value)
		for name, part := range parts {
			visit(path+name, part)
		}
		if parts == nil && value != nil {
			leaves[strings.TrimPrefix(path, ".")] = manifest.Digest(value)
		}
	}
	visit("", data)
	return leaves
}
