package subprocess

import (
	"math"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/prometheus/procfs"
)

// When a container passes its memory limit under cgroup v2, the kernel kills every process in it. So this process
// watches what it and its children hold together, and kills the largest child first.

const (
	// memoryInterval is short enough for the reserve to last, however fast the children grow.
	memoryInterval = 10 * time.Millisecond
	// leastVictim spares the children that do ordinary work, since ending them would free little and stop everything.
	leastVictim = 64 << 20
)

// containerLimit is zero where there is none.
var containerLimit = sync.OnceValue(func() uint64 {
	limit, _ := memlimit.FromCgroup() // it fails where there is no limit
	return limit
})

// LeaveRoomForChildren has the garbage collector keep this process within half of its container's memory. A lower
// limit stands, and so does GOMEMLIMIT.
func LeaveRoomForChildren() {
	if half := int64(min(containerLimit()/2, math.MaxInt64)); half > 0 && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(min(half, debug.SetMemoryLimit(-1)))
	}
}

// family is the running children of this process.
type family struct {
	// most is what they and this process may hold together. Zero means any amount.
	most func() uint64

	mu         sync.Mutex
	children   map[*Child]bool
	isWatching bool
}

// A fifth is the reserve for the program's own pages, the kernel's, and growth between two looks.
var ownFamily = &family{most: func() uint64 { return containerLimit() / 5 * 4 }, children: map[*Child]bool{}}

func (f *family) add(c *Child) {
	if f.most() == 0 {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.children[c] = true
	if !f.isWatching {
		f.isWatching = true
		go f.watch()
	}
}

// remove must come before the child is waited for, while its ID is still its own.
func (f *family) remove(c *Child) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.children, c)
}

func (f *family) watch() {
	for f.makeRoom() {
		time.Sleep(memoryInterval)
	}
}

// makeRoom reports whether there are children left to watch.
func (f *family) makeRoom() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	var largest *Child
	total, largestSize := anonymousMemory(os.Getpid()), uint64(leastVictim)
	for c := range f.children {
		size := anonymousMemory(c.command.Process.Pid)
		total += size
		if size > largestSize {
			largest, largestSize = c, size
		}
	}
	if total > f.most() && largest != nil {
		largest.crowdedOut.Store(true)
		_ = largest.command.Process.Kill() // it may have ended by itself
		delete(f.children, largest)
	}
	f.isWatching = len(f.children) > 0
	return f.isWatching
}

// anonymousMemory is what a process holds that the kernel cannot take back. It is zero for one that has ended.
func anonymousMemory(pid int) uint64 {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0
	}
	pages, err := process.Statm()
	if err != nil {
		return 0
	}
	return (pages.Resident - pages.Shared) * uint64(os.Getpagesize())
}
