//go:build !linux

package cluster

import "syscall"

// DiesWithParent has no equal outside Linux.
func DiesWithParent() *syscall.SysProcAttr { return nil }
