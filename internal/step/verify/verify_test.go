package verify

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/kube/kubetest"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/readiness"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/util/text"
)

func TestWhatMakesDeployedUntrue(t *testing.T) {
	for name, row := range map[string]struct {
		drift           drift
		notWaitedFor    bool
		reason, warning string
	}{
		"nothing":                {drift: asRendered},
		"a deletion":             {drift: gone, reason: "DeletedSinceApply"},
		"other pods":             {drift: otherPods, reason: "ChangedSinceApply"},
		"another edit":           {drift: edited, warning: "changed or deleted by something else"},
		"no right to read":       {drift: unreadable, warning: "could not be compared"},
		"what is not waited for": {drift: otherPods, notWaitedFor: true, warning: "changed or deleted"},
	} {
		t.Run(name, func(t *testing.T) {
			web := kubetest.Object(t, "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}")
			manifest.Annotate(web, readiness.WaitAnnotation, strconv.FormatBool(!row.notWaitedFor))
			result := Input{}.judge([]bundle.Entry{{Object: web}}, []drift{row.drift})
			require.Equal(t, row.reason, trouble.Explain(result.Troubles, text.Mask{}, 1).Cause().Reason)
			require.Equal(t, row.warning == "", len(result.Warnings) == 0)
			require.Contains(t, strings.Join(result.Warnings, ""), row.warning)
		})
	}
}
