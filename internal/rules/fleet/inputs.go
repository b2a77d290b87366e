package fleet

import (
	"errors"
	"slices"

	"github.com/belay/belay/internal/rules/run"
)

// A fleet's input is in layers: the shared one, each member's own, and the fixes. The data of each is kept once, by its
// digest, however many members have it.

const (
	// largestInline is the size up to which a layer travels with a sync. A worker asks the workflow for a larger one.
	largestInline = 1 << 10
	// MostInputBytes leaves room for the rest of the state in the 2 MiB that a payload of Temporal's may have.
	MostInputBytes = 1 << 20
)

func (s *State) layers() []*run.InputLayer {
	layers := []*run.InputLayer{&s.Shared}
	for i := range s.Members {
		layers = append(layers, &s.Members[i].Own)
	}
	for i := range s.Fixes {
		layers = append(layers, &s.Fixes[i].InputLayer)
	}
	return layers
}

// Digests names the data of all the fleet's layers, each once and in order.
func (s *State) Digests() []string {
	var digests []string
	for _, layer := range s.layers() {
		if layer.Digest != "" {
			digests = append(digests, layer.Digest)
		}
	}
	slices.Sort(digests)
	return slices.Compact(digests)
}

// KeepInput moves a layer's data, if it has that, into the state's Inputs.
func (s *State) KeepInput(layer *run.InputLayer) {
	if layer.Data == nil || s.HasFirstFormat() {
		return
	}
	if s.Inputs == nil {
		s.Inputs = map[string][]byte{}
	}
	s.Inputs[layer.Digest] = layer.Data
	layer.Data = nil
}

// Input is the data of a layer, from the state's own Inputs.
func (s *State) Input(digest string) ([]byte, error) {
	if data := s.Inputs[digest]; data != nil {
		return data, nil
	}
	return nil, errors.New("the fleet's input is no longer to be had; apply the file again")
}

// inheritInputs takes the data of the layers that have come from an earlier state.
func (s *State) inheritInputs(earlier *State) {
	for _, fix := range s.Fixes {
		s.KeepInput(&run.InputLayer{Digest: fix.Digest, Data: earlier.Inputs[fix.Digest]})
	}
}

// InputBytes is the size of the data that the state holds.
func (s *State) InputBytes() (size int) {
	for _, digest := range s.Digests() {
		size += len(s.Inputs[digest])
	}
	return size
}

func (s *State) dropUnusedInputs() {
	all := s.Inputs
	s.Inputs = nil
	for _, digest := range s.Digests() {
		s.KeepInput(&run.InputLayer{Digest: digest, Data: all[digest]})
	}
}

// toSend is a layer as it travels with a sync.
func (s *State) toSend(layer run.InputLayer) run.InputLayer {
	if data := s.Inputs[layer.Digest]; data != nil && len(data) <= largestInline {
		layer.Data = data
	}
	return layer
}
