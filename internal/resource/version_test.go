package resource

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAStepBackWithinARange(t *testing.T) {
	for _, row := range []struct {
		present, offered, versions string
		want                       bool
	}{
		{"my-app-1.1.0", "1.0.0", "1.x", true},
		{"my-app-v2.0.0", "1.9.0", "", true},
		{"my-app-1.1.0", "1.1.0", "1.x", false},
		{"my-app-1.1.0", "1.2.0", "1.x", false},
		{"my-app-1.1.0", "1.0.3", "1.0.x", false},
		{"my-app-2.0.0-rc.1", "1.0.0", "", false},
		{"another-3.0.0", "1.0.0", "", false},
	} {
		offered := Chart{Name: "my-app", Version: row.offered}
		require.Equal(t, row.want, isStepBack(row.present, offered, row.versions), "%+v", row)
	}
}
