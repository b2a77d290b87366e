package enginedir

import (
	"syscall"

	"golang.org/x/sys/windows"
)

// detached keeps a console's Ctrl-C from reaching the engine. It gets a console of its own with no window, which its
// children share: with none at all, each plugin would open one.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW}
}
