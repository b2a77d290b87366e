package subprocess

import (
	"bytes"
	"context"
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

const growJob Job = "grow"

// The job holds as many more MiB as each value says.
func init() {
	growJob.Serve(func(_ context.Context, parent *Parent) error {
		var held [][]byte
		defer runtime.KeepAlive(&held)
		for {
			var more int
			if err := parent.Receive(&more); err != nil {
				return err
			}
			held = append(held, bytes.Repeat([]byte{1}, more<<20))
			if err := parent.Send(more); err != nil {
				return err
			}
		}
	})
}

func TestTheLargestChildMakesRoomForTheOthers(t *testing.T) {
	var most uint64
	f := &family{most: func() uint64 { return most }, children: map[*Child]bool{}}
	grown := func(size int) *Child {
		child, err := growJob.Start(t.Context(), Environment{})
		require.NoError(t, err)
		t.Cleanup(func() { child.Close() })
		require.NoError(t, child.exchange(size, &size))
		f.children[child] = true
		most += anonymousMemory(child.command.Process.Pid)
		return child
	}
	small, middling, large := grown(1), grown(80), grown(160)
	var answer int

	most += anonymousMemory(os.Getpid()) + 32<<20
	f.makeRoom()
	require.NoError(t, large.exchange(0, &answer))

	most -= 64 << 20
	f.makeRoom()
	f.makeRoom()
	require.ErrorIs(t, large.exchange(0, &answer), ErrCrowdedOut)
	require.NoError(t, middling.exchange(0, &answer))

	most = 1
	f.makeRoom()
	f.makeRoom()
	require.ErrorIs(t, middling.exchange(0, &answer), ErrCrowdedOut)
	require.NoError(t, small.exchange(0, &answer))
}

func TestAChildIsWatchedFromItsStart(t *testing.T) {
	usual := ownFamily
	t.Cleanup(func() { ownFamily = usual })
	ownFamily = &family{most: func() uint64 { return 1 }, children: map[*Child]bool{}}
	child, err := growJob.Start(t.Context(), Environment{})
	require.NoError(t, err)
	defer child.Close()
	for grown := 0; err == nil && grown < 1024; grown += 8 {
		err = child.exchange(8, new(int))
	}
	require.ErrorIs(t, err, ErrCrowdedOut)
}
