// Package deploy has the manifests that the program itself needs.
package deploy

import _ "embed"

// CRD is the CustomResourceDefinition of BelayRelease, as YAML.
//
//go:embed chart/crds/belay.dev_belayreleases.yaml
var CRD []byte
