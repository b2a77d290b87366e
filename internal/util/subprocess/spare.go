package subprocess

import (
	"context"
	"time"
)

// mostSpare bounds the children that wait for work, and so their memory.
const mostSpare = 4

// Spare keeps children of a job for a moment, before they are needed and after, since starting this program takes about
// 50 ms. They have this process's environment and folder.
type Spare struct {
	job  Job
	keep time.Duration
	// offered has no buffer, so a child is either taken or closed, and never both.
	offered chan *Child
	// places has an element for each child that is starting or on offer.
	places chan struct{}
}

// NewSpare starts nothing. A child that is not taken within keep ends.
func (j Job) NewSpare(keep time.Duration) *Spare {
	return &Spare{job: j, keep: keep, offered: make(chan *Child), places: make(chan struct{}, mostSpare)}
}

// Prepare starts a child in the background, unless there is one.
func (s *Spare) Prepare() {
	if len(s.places) > 0 || !s.takePlace() {
		return
	}
	go func() {
		if child, err := s.job.Start(context.Background(), Environment{}); err == nil { // Start reports an error
			s.offer(child)
		}
		<-s.places
	}()
}

func (s *Spare) takePlace() bool {
	select {
	case s.places <- struct{}{}:
		return true
	default:
		return false
	}
}

func (s *Spare) offer(child *Child) {
	select {
	case s.offered <- child:
	case <-time.After(s.keep):
		child.Close()
	}
}

// Start is the job's Start, but takes a spare child if there is one that fits. The caller must call done, and say
// whether the child has finished its work and can take more.
func (s *Spare) Start(ctx context.Context, place Environment) (_ *Child, done func(isIdle bool), err error) {
	isOrdinary := place.Env == nil && place.Dir == ""
	var child *Child
	if isOrdinary {
		child = s.take()
	}
	if child == nil {
		if child, err = s.job.Start(context.Background(), place); err != nil {
			return nil, nil, err
		}
	}
	outliveContext := context.AfterFunc(ctx, child.stop)
	return child, func(isIdle bool) {
		if isAlive := outliveContext(); !isAlive || !isIdle || !isOrdinary || !s.takePlace() {
			child.Close()
			return
		}
		child.limited.N = MostOutput
		go func() {
			s.offer(child)
			<-s.places
		}()
	}, nil
}

// take returns a spare child, or nil.
func (s *Spare) take() *Child {
	select {
	case child := <-s.offered:
		return child
	default:
		return nil
	}
}
