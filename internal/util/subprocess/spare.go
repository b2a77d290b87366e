package subprocess

import (
	"context"
	"time"
)

// Spare keeps one child of a job started before it is needed, since starting this program takes about 50 ms.
type Spare struct {
	job  Job
	keep time.Duration
	// offered has no buffer, so a child is either taken or closed, and never both.
	offered chan *Child
	// turn is held while a child is starting or on offer.
	turn chan struct{}
}

// NewSpare starts nothing. A child that is not taken within keep ends.
func (j Job) NewSpare(keep time.Duration) *Spare {
	return &Spare{job: j, keep: keep, offered: make(chan *Child), turn: make(chan struct{}, 1)}
}

// Prepare starts a child in the background, unless there is one.
func (s *Spare) Prepare() {
	select {
	case s.turn <- struct{}{}:
		go s.offer()
	default:
	}
}

func (s *Spare) offer() {
	defer func() { <-s.turn }()
	child, err := s.job.Start(context.Background(), Environment{})
	if err != nil {
		return // Start meets the same error, and reports it
	}
	select {
	case s.offered <- child:
	case <-time.After(s.keep):
		child.Close()
	}
}

// Start is the job's Start, but takes the spare child if there is one. That has this process's environment and folder.
func (s *Spare) Start(ctx context.Context, place Environment) (*Child, error) {
	if place.Env == nil && place.Dir == "" {
		if child := s.take(ctx); child != nil {
			return child, nil
		}
	}
	return s.job.Start(ctx, place)
}

// take returns the spare child, which then ends with ctx, or nil.
func (s *Spare) take(ctx context.Context) *Child {
	select {
	case child := <-s.offered:
		context.AfterFunc(ctx, child.stop)
		return child
	default:
		return nil
	}
}
