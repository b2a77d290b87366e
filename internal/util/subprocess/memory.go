package subprocess

import (
	"fmt"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// outOfMemory is what the watchdog says, and Go's runtime too.
const outOfMemory = "out of memory"

// LimitMemory makes a child end once it holds more than that many bytes.
// Programs that it starts would inherit the system's part of the limit, so it must call lift before it starts any.
func LimitMemory(limit uint64) (lift func()) {
	debug.SetMaxStack(int(limit / 4))
	debug.SetMemoryLimit(int64(limit / 4 * 3)) // garbage must not count
	go watchMemory(limit)
	// One huge allocation can be quicker than the watchdog.
	return limitAllocation(2 * limit)
}

func watchMemory(limit uint64) {
	for range time.Tick(20 * time.Millisecond) {
		if Memory() > limit {
			fmt.Fprintln(os.Stderr, outOfMemory)
			os.Exit(1)
		}
	}
}

// Memory is how many bytes this process holds.
func Memory() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() - samples[1].Value.Uint64()
}
