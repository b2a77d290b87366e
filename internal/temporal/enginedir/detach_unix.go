//go:build unix

package enginedir

import "syscall"

// detached keeps a terminal's signals, and a pipeline's to its process group, from reaching the engine.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
