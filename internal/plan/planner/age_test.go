package planner

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/version"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/store/bundle"
)

func TestAnOldClusterIsRefusedOrItsLimitsAreNamed(t *testing.T) {
	for gitVersion, want := range map[string]struct{ isRefused, dropsFields, hasNoNames bool }{
		"v1.9.11":        {true, true, true},
		"v1.21.14+k3s1":  {true, true, true},
		"v1.22.0-gke.1":  {false, true, true},
		"v1.25.0-eks-ab": {false, false, true},
		"v1.28.0":        {},
		"v2.0.0":         {},
		"unknown":        {},
	} {
		catalog := &kube.Catalog{Version: version.Info{GitVersion: gitVersion}}
		p := &planning{catalog: catalog, rendered: &bundle.Rendered{}}
		require.Equal(t, want.isRefused, p.refuseOldCluster() != nil, gitVersion)
		p.warnOfOldCluster()
		require.Empty(t, p.warnings, "a chart with no policy relies on neither")

		p.rendered.Strict = true
		p.policy.Approval.NotBySelf = true
		p.warnOfOldCluster()
		said := strings.Join(p.warnings, "\n")
		require.Equal(t, want.dropsFields, strings.Contains(said, "unknown field"), gitVersion)
		require.Equal(t, want.hasNoNames, strings.Contains(said, "notBySelf"), gitVersion)
	}
}
