package controller

import (
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/internal/resource"
)

// slotLifetime is how long a run counts as starting. After that it is most likely waiting for a hook or for pods.
const slotLifetime = 15 * time.Second

// slots limit how many runs begin at once, so that a thousand changed resources do not starve each other's leases.
// Resources get them in the order in which they have asked. It is safe for concurrent use.
type slots struct {
	size int
	wake func(resource.Key)

	mu sync.Mutex
	// taken has the time at which each holder began its run. That is zero for one that has only been woken.
	taken   map[resource.Key]time.Time
	waiting []resource.Key
}

func newSlots(size int, wake func(resource.Key)) *slots {
	return &slots{size: size, wake: wake, taken: map[resource.Key]time.Time{}}
}

// take reports whether the resource has a slot. If it has none, it is woken when it gets one.
func (s *slots) take(key resource.Key, now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, has := s.taken[key]; has || len(s.taken) < s.size {
		s.taken[key] = now
		return true
	}
	if !slices.Contains(s.waiting, key) {
		s.waiting = append(s.waiting, key)
	}
	return false
}

// isFresh reports whether the resource has a slot whose lifetime is not over.
func (s *slots) isFresh(key resource.Key, now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return now.Sub(s.taken[key]) < slotLifetime
}

// release gives up the resource's slot, or its place among those that wait.
func (s *slots) release(key resource.Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.taken, key)
	s.waiting = slices.DeleteFunc(s.waiting, func(one resource.Key) bool { return one == key })
	if len(s.waiting) > 0 && len(s.taken) < s.size {
		next := s.waiting[0]
		s.waiting = s.waiting[1:]
		s.taken[next] = time.Time{}
		s.wake(next)
	}
}

func (s *slots) hasQueue() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.waiting) > 0
}
