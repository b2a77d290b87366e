//go:build !linux

package subprocess

// limitAllocation leaves the limit to the watchdog.
func limitAllocation(uint64) (lift func()) { return func() {} }
