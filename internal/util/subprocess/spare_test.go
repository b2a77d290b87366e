package subprocess

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const folderJob Job = "folder"

// The job answers each value with its folder.
func init() {
	folderJob.Serve(func(_ context.Context, parent *Parent) error {
		for {
			var asked string
			if err := parent.Receive(&asked); err != nil {
				return err
			}
			folder, err := os.Getwd()
			if err != nil {
				return err
			}
			if err := parent.Send(folder); err != nil {
				return err
			}
		}
	})
}

func takeSpare(ctx context.Context, t *testing.T, spare *Spare) *Child {
	t.Helper()
	var child *Child
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		child = spare.take(ctx)
		assert.NotNil(c, child)
	}, time.Minute, time.Millisecond)
	t.Cleanup(func() { child.Close() })
	return child
}

func TestASpareChildWorksAndEndsWithTheContextOfWhoeverTakesIt(t *testing.T) {
	spare := folderJob.NewSpare(time.Minute)
	spare.Prepare()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	child := takeSpare(ctx, t, spare)
	var folder string
	require.NoError(t, child.exchange("", &folder))
	assert.Nil(t, spare.take(ctx), "it is taken only once")

	cancel()
	assert.Error(t, child.Receive(&folder))
}

func TestASpareChildIsNotUsedForAnotherFolder(t *testing.T) {
	spare := folderJob.NewSpare(time.Minute)
	spare.Prepare()
	elsewhere := t.TempDir()
	child, err := spare.Start(t.Context(), Environment{Dir: elsewhere})
	require.NoError(t, err)
	defer child.Close()
	var folder string
	require.NoError(t, child.exchange("", &folder))
	assert.Equal(t, elsewhere, folder)
	takeSpare(t.Context(), t, spare)
}

func TestASpareChildThatNobodyTakesEnds(t *testing.T) {
	spare := folderJob.NewSpare(time.Millisecond)
	spare.Prepare()
	require.Eventually(t, func() bool { return len(spare.turn) == 0 }, time.Minute, time.Millisecond)
	assert.Nil(t, spare.take(t.Context()))
}
