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

// awaitOffer returns once a child is on offer.
func awaitOffer(t *testing.T, spare *Spare) *Child {
	t.Helper()
	select {
	case child := <-spare.offered:
		return child
	case <-time.After(time.Minute):
		require.FailNow(t, "no child is on offer")
		return nil
	}
}

func TestAChildEndsWithTheContextOfWhoeverHasItAndIsThenNotKept(t *testing.T) {
	spare := folderJob.NewSpare(time.Minute)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	child, done, err := spare.Start(ctx, Environment{})
	require.NoError(t, err)
	var folder string
	require.NoError(t, child.exchange("", &folder))

	cancel()
	require.Error(t, child.Receive(&folder))
	done(true)
	assert.Empty(t, spare.places)
}

func TestOnlyAnIdleChildIsKeptAndItOutlivesItsFirstContext(t *testing.T) {
	spare := folderJob.NewSpare(time.Minute)
	_, done, err := spare.Start(t.Context(), Environment{})
	require.NoError(t, err)
	done(false)
	assert.Empty(t, spare.places)

	ctx, cancel := context.WithCancel(t.Context())
	child, done, err := spare.Start(ctx, Environment{})
	require.NoError(t, err)
	defer child.Close()
	done(true)
	cancel()
	require.Same(t, child, awaitOffer(t, spare))
	var folder string
	assert.NoError(t, child.exchange("", &folder))
}

func TestAChildInAnotherFolderIsNeitherASpareOneNorKept(t *testing.T) {
	spare := folderJob.NewSpare(time.Minute)
	spare.Prepare()
	elsewhere := t.TempDir()
	child, done, err := spare.Start(t.Context(), Environment{Dir: elsewhere})
	require.NoError(t, err)
	var folder string
	require.NoError(t, child.exchange("", &folder))
	assert.Equal(t, elsewhere, folder)
	done(true)
	assert.Len(t, spare.places, 1)
	awaitOffer(t, spare).Close()
}

func TestASpareChildThatNobodyTakesEnds(t *testing.T) {
	spare := folderJob.NewSpare(time.Millisecond)
	spare.Prepare()
	require.Eventually(t, func() bool { return len(spare.places) == 0 }, time.Minute, time.Millisecond)
	assert.Nil(t, spare.take())
}
