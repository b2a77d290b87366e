package words

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

func TestObjectsThatAreNotListedAsNotReadyAreCounted(t *testing.T) {
	lines := Standing(release.Status{Now: make([]release.Standing, 12)})
	require.Equal(t, []string{"and 2 more", "0 of 12 objects ready"}, lines[10:])
}
