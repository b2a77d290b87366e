// Package parallel overlaps requests, because on a real network the round trips are what a release waits for.
package parallel

import (
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"
)

// width keeps well inside what an API server's priority and fairness grants one client.
const width = 48

// Each calls do for every item, and joins all the errors in the items' order.
func Each[T any](items []T, do func(int, T) error) error {
	return errors.Join(errorsOf(items, do)...)
}

// errorsOf calls do for every item, and returns each item's error, which may be nil.
func errorsOf[T any](items []T, do func(int, T) error) []error {
	errs := make([]error, len(items))
	var group errgroup.Group
	group.SetLimit(width)
	for i, item := range items {
		group.Go(func() error {
			errs[i] = do(i, item)
			return nil
		})
	}
	_ = group.Wait() // the errors are in errs
	return errs
}

func runJob(_ int, job func() error) error { return job() }

// All runs the jobs at once, and joins all their errors.
func All(jobs ...func() error) error {
	return Each(jobs, runJob)
}

// Do runs the jobs at once, and returns the first error in their order.
func Do(jobs ...func() error) error {
	for _, err := range errorsOf(jobs, runJob) {
		if err != nil {
			return err
		}
	}
	return nil
}

// Begin starts a read now, and returns the function that waits for its result.
func Begin[T any](read func() (T, error)) func() (T, error) {
	result := sync.OnceValues(read)
	go func() {
		defer func() { _ = recover() }()
		_, _ = result() // result keeps both for the caller, and a panic too
	}()
	return result
}
