package clusterid

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCompare(t *testing.T) {
	admin := ID{System: "s1", Exempt: "e1"}
	for name, c := range map[string]struct {
		other ID
		want  Proof
	}{
		"an account that is confined to a namespace": {ID{Exempt: "e1"}, Same},
		"a proxy that drops the header":              {ID{System: "s1"}, Same},
		"a priority level that was created again":    {ID{System: "s1", Exempt: "e2"}, Same},
		"another cluster":                            {ID{System: "s2", Exempt: "e2"}, Different},
		"another cluster, for a confined account":    {ID{Exempt: "e2"}, Different},
		"a cluster that did not answer":              {ID{}, Unproven},
	} {
		require.Equal(t, c.want, admin.Compare(c.other), name)
		require.Equal(t, c.want, c.other.Compare(admin), name)
	}
	require.Equal(t, Unproven, ID{System: "s1"}.Compare(ID{Exempt: "e1"}))
	require.Equal(t, Unproven, ID{}.Compare(ID{}))
}
