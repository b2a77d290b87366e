package cluster

import "syscall"

// DiesWithParent keeps a test that panics or is killed from leaving a process behind.
func DiesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM} }
