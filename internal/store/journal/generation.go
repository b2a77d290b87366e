package journal

import (
	"errors"
	"fmt"

	"github.com/belay/belay/internal/rules/run"
)

// A journal's metadata has the generation of the fleet's order that its run came from, so that a list tells the newest.

const (
	generationAnnotation = "belay.dev/fleet-generation"
	generationLayout     = "%s %d.%d"
)

// ErrOlderGeneration means that a fleet's order was refused, since the release has had a newer one.
var ErrOlderGeneration = errors.New("the fleet has already given the release a newer change")

// fleetOrder is a fleet's name with a generation.
type fleetOrder struct {
	fleet      string
	generation run.Generation
}

func (o fleetOrder) String() string {
	return fmt.Sprintf(generationLayout, o.fleet, o.generation.Apply, o.generation.Fix)
}

func parseFleetOrder(annotation string) (o fleetOrder) {
	_, _ = fmt.Sscanf(annotation, generationLayout, &o.fleet, &o.generation.Apply, &o.generation.Fix) // most have none
	return o
}

// Generation is the newest that the release has had from a fleet.
func (x RevisionIndex) Generation(fleet string) (newest run.Generation) {
	for _, head := range x.Journals {
		if head.order.fleet == fleet && head.order.generation.After(newest) {
			newest = head.order.generation
		}
	}
	return newest
}

// CheckGeneration fails with ErrOlderGeneration for an order that is out of date. The membership may be nil.
func (x RevisionIndex) CheckGeneration(order *run.Membership) error {
	if order != nil && x.Generation(order.Name).After(order.Generation) {
		return ErrOlderGeneration
	}
	return nil
}
