//go:build unix

package engine

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// closeInherited closes what the engine got from the command that started it, such as flock's file or a pipeline's
// pipe. Go marks all that it opens itself to be closed on exec, so those without the mark are the inherited ones.
func closeInherited() {
	open, _ := os.ReadDir("/dev/fd") // without that list there is nothing to go by
	for _, entry := range open {
		descriptor, err := strconv.Atoi(entry.Name())
		if err != nil || descriptor <= unix.Stderr {
			continue
		}
		flags, err := unix.FcntlInt(uintptr(descriptor), unix.F_GETFD, 0)
		if err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(descriptor) // it is closed whatever the result
		}
	}
}
