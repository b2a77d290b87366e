package wait

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/belay/belay/internal/rules/object"
)

func TestAWaitWatchesAllOfItsOwnPodsAndFewOthers(t *testing.T) {
	target := func(apiVersion, kind string, set labels.Set) Target {
		return Target{Ref: object.Ref{APIVersion: apiVersion, Kind: kind, Namespace: "prod", Name: "a"}, PodLabels: set}
	}
	web := target("apps/v1", "Deployment", labels.Set{"app": "web"})
	var many []Target
	for n := range mostPodFeeds + 1 {
		set := labels.Set{"release": "shop", "app": fmt.Sprint(n), fmt.Sprint("own", n): "x"}
		many = append(many, target("apps/v1", "Deployment", set))
	}
	for name, row := range map[string]struct {
		targets []Target
		want    []string
	}{
		"no workload":       {[]Target{target("v1", "ConfigMap", nil)}, nil},
		"a few":             {[]Target{web, web, target("v1", "Pod", nil)}, []string{"app=web", "metadata.name=a"}},
		"a custom resource": {[]Target{web, target("example.com/v1", "Database", nil)}, []string{""}},
		"only expressions":  {[]Target{web, target("apps/v1", "DaemonSet", labels.Set{})}, []string{""}},
		"many":              {many, []string{"app in (0,1,2,3,4,5,6,7,8),release in (shop)"}},
		"many, and a pod":   {append(many, target("v1", "Pod", nil)), []string{""}},
	} {
		var selectors []string
		for _, q := range podQueries("prod", row.targets) {
			selectors = append(selectors, q.labels+q.fields)
		}
		require.Equal(t, row.want, selectors, name)
	}
}
