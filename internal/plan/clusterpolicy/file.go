package clusterpolicy

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/belay/belay/internal/kube/yamlfile"
	"github.com/belay/belay/internal/rules/manifest"
)

// ParseFile reads a policy that is yet to be applied: its own text, or manifests among which is its ConfigMap. An error
// has the line in that file.
func ParseFile(fileName string, data []byte) (Policy, error) {
	documents, err := yamlfile.Documents(fileName, data)
	if err != nil {
		return Policy{}, err
	}
	var found []manifestHead
	hasManifests := false
	for _, document := range documents {
		head := manifestHead{document: document}
		if err := yaml.Unmarshal([]byte(document.Text), &head); err != nil {
			continue // it is no manifest, and parse says what else is wrong with it
		}
		hasManifests = hasManifests || head.Kind != ""
		if head.Kind == "ConfigMap" && head.Metadata.Name == name {
			found = append(found, head)
		}
	}
	switch {
	case len(bytes.TrimSpace(data)) == 0:
		return Policy{}, fmt.Errorf("%s is empty, so it would remove all of the cluster's rules", fileName)
	case !hasManifests:
		return parse(fileName, data)
	case len(found) == 0:
		return Policy{}, fmt.Errorf("%s has no ConfigMap named %s, and Belay reads no other", fileName, name)
	case len(found) > 1:
		return Policy{}, fmt.Errorf("%s: this is a second ConfigMap named %s", found[1].document.Origin(), name)
	default:
		return found[0].policy()
	}
}

// manifestHead is as much of a manifest as tells the policy's ConfigMap.
type manifestHead struct {
	document manifest.Document
	Kind     string
	Metadata struct{ Name, Namespace string }
	Data     map[string]yaml.Node
}

func (m manifestHead) policy() (Policy, error) {
	text, hasKey := m.Data[key]
	line := m.document.Line + text.Line - 1
	switch {
	case cmp.Or(m.Metadata.Namespace, namespace) != namespace:
		return Policy{}, fmt.Errorf("%s: the ConfigMap must be in the namespace %s", m.document.Origin(), namespace)
	case !hasKey:
		return Policy{}, fmt.Errorf("%s: the ConfigMap has no key %s in its data", m.document.Origin(), key)
	case text.Kind != yaml.ScalarNode:
		return Policy{}, fmt.Errorf(`%s, line %d: a ConfigMap holds text, so write "%s: |"`, m.document.File, line, key)
	case text.Style == yaml.LiteralStyle: // its lines are the file's own
		return parse(m.document.File, []byte(strings.Repeat("\n", line)+text.Value))
	default:
		return parse(fmt.Sprintf("%s, line %d: %s", m.document.File, line, key), []byte(text.Value))
	}
}
