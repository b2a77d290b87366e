package parallel

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAPanicInAReadIsTheCallersToRecover(t *testing.T) {
	hasBegun := make(chan struct{})
	wait := Begin(func() (int, error) {
		close(hasBegun)
		panic("a bug")
	})
	<-hasBegun
	require.PanicsWithValue(t, "a bug", func() { _, _ = wait() })
}
