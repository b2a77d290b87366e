package subprocess

import (
	"fmt"
	"os"
	"syscall"
)

// limitAllocation has the kernel refuse more than that much further memory. Where it cannot, the watchdog is the only
// limit.
func limitAllocation(more uint64) (lift func()) {
	used, err := dataSize()
	if err != nil {
		return func() {}
	}
	var before syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_DATA, &before); err != nil {
		return func() {}
	}
	limited := syscall.Rlimit{Cur: min(before.Cur, used+more), Max: before.Max}
	// A soft limit may always be set to anything up to the hard one.
	_ = syscall.Setrlimit(syscall.RLIMIT_DATA, &limited)
	return func() { _ = syscall.Setrlimit(syscall.RLIMIT_DATA, &before) }
}

// dataSize is how many bytes of this process count against RLIMIT_DATA.
func dataSize() (uint64, error) {
	usage, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return 0, err
	}
	var ignored, pages uint64
	if _, err := fmt.Sscan(string(usage), &ignored, &ignored, &ignored, &ignored, &ignored, &pages); err != nil {
		return 0, err
	}
	return pages * uint64(os.Getpagesize()), nil
}
