package subprocess

import (
	"fmt"
	"os"
	"syscall"
)

// limitAllocation has the kernel refuse more than that much further memory. Where it cannot, the watchdog is the only limit.
func limitAllocation(more uint64) (lift func()) {
	var before syscall.Rlimit
	var ignored, dataPages uint64
	usage, _ := os.ReadFile("/proc/self/statm") // the scan fails without it
	_, err := fmt.Sscan(string(usage), &ignored, &ignored, &ignored, &ignored, &ignored, &dataPages)
	if err != nil || syscall.Getrlimit(syscall.RLIMIT_DATA, &before) != nil {
		return func() {}
	}
	limited := syscall.Rlimit{Cur: min(before.Cur, dataPages*uint64(os.Getpagesize())+more), Max: before.Max}
	// A soft limit may always be set to anything up to the hard one.
	_ = syscall.Setrlimit(syscall.RLIMIT_DATA, &limited)
	return func() { _ = syscall.Setrlimit(syscall.RLIMIT_DATA, &before) }
}
