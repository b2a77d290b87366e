package enginedir

import (
	"syscall"

	"golang.org/x/sys/windows"
)

// detached keeps a console's Ctrl-C from reaching the engine.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.DETACHED_PROCESS}
}
