package fleet

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/belay/belay/release"
)

// Format is the version of a packed State. A field may be added within a version.
//
// Format 2 has a home, generations and Inputs. An execution with format 1 acts as its history has it, until it is
// woken, and then upgrades.
const Format = 2

// HasFirstFormat reports whether the state is still to be upgraded.
func (s *State) HasFirstFormat() bool { return s.Format == 1 }

// Upgrade brings a state of format 1 to the present one. Its home is that of a file which names none.
func (s *State) Upgrade() {
	if !s.HasFirstFormat() {
		return
	}
	s.Format = Format
	s.Generation = unknownGeneration
	s.Rollout.By = s.By
	for _, layer := range s.layers() {
		s.KeepInput(layer)
	}
	if first := s.Members[0]; first.TaskQueue == "" {
		s.Home.FleetHome = release.FleetHome{Context: first.Context, Namespace: first.Namespace}
		s.Home.CreateNamespace = first.CreateNamespace
	}
}

// PackForFirstFormat is Pack for a reader that knows only format 1, and passes over what that does not have.
func (s State) PackForFirstFormat() ([]byte, error) {
	s.Format = 1
	s.Members = slices.Clone(s.Members)
	s.Fixes = slices.Clone(s.Fixes)
	for _, layer := range s.layers() {
		if data := s.Inputs[layer.Digest]; data != nil {
			layer.Data = data
		}
	}
	s.Inputs = nil
	if s.Mode == Superseded || s.Claim.Lost {
		s.Mode = Aborted
	}
	return s.Pack()
}

// Clone is a copy that shares nothing.
func (s *State) Clone() (*State, error) {
	packed, err := s.Pack()
	if err != nil {
		return nil, err
	}
	return Unpack(packed)
}

// storedState is a State as it is packed, which spells its named states as flags.
type storedState struct {
	*State
	Members     []storedMember `json:"members"`
	Observed    bool           `json:"surveyed,omitempty"`
	Rebuilding  bool           `json:"rebuilding,omitempty"`
	PausedBy    string         `json:"paused,omitempty"`
	Interrupted bool           `json:"interrupted,omitempty"`
	Aborted     bool           `json:"aborted,omitempty"`
	Superseded  bool           `json:"superseded,omitempty"`
	RolledBack  bool           `json:"undone,omitempty"`
}

type storedMember struct {
	Member
	Queued  bool `json:"again,omitempty"`
	Syncing bool `json:"visiting,omitempty"`
}

// Pack compresses the state, so that ten thousand members fit in one of Temporal's payloads.
func (s *State) Pack() ([]byte, error) {
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // the level is valid
	if err := json.NewEncoder(writer).Encode(s.stored()); err != nil {
		return nil, err
	}
	err := writer.Close()
	return packed.Bytes(), err
}

// ErrNotAState means that some bytes are no packed State.
var ErrNotAState = errors.New("this is not a fleet's state; start a fleet with belay fleet apply")

// Unpack is the reverse of Pack.
func Unpack(packed []byte) (*State, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, ErrNotAState
	}
	stored := storedState{State: &State{}}
	err = json.NewDecoder(reader).Decode(&stored)
	switch {
	case stored.Format > Format: // which may well not decode
		return nil, fmt.Errorf("the fleet's state has format %d, from a newer Belay; upgrade Belay", stored.Format)
	case err != nil, len(stored.Passes) == 0, len(stored.Members) == 0:
		return nil, ErrNotAState
	}
	return stored.restore(), nil
}

func (s *State) stored() storedState {
	stored := storedState{
		State:       s,
		Observed:    s.Knowledge == Observed,
		Rebuilding:  s.Knowledge == Rebuilding,
		PausedBy:    s.PausedBy,
		Interrupted: s.Mode == Interrupted,
		Aborted:     s.Mode == Aborted,
		Superseded:  s.Mode == Superseded,
		RolledBack:  s.Goal == GoalRollback,
	}
	for _, m := range s.Members {
		member := storedMember{Member: m, Queued: m.Sync.isQueued(), Syncing: m.Sync.InFlight()}
		stored.Members = append(stored.Members, member)
	}
	return stored
}

func (stored storedState) restore() *State {
	s := stored.State
	switch {
	case stored.Superseded:
		s.Mode = Superseded
	case stored.Aborted:
		s.Mode = Aborted
	case stored.PausedBy != "" && stored.Interrupted:
		s.Mode = Interrupted
	case stored.PausedBy != "":
		s.Mode = Paused
	}
	if s.isPaused() {
		s.PausedBy = stored.PausedBy
	}
	switch {
	case stored.Observed:
		s.Knowledge = Observed
	case stored.Rebuilding:
		s.Knowledge = Rebuilding
	}
	if stored.RolledBack {
		s.Goal = GoalRollback
	}
	for _, member := range stored.Members {
		s.Members = append(s.Members, member.restore())
	}
	return s
}

func (stored storedMember) restore() Member {
	m := stored.Member
	switch {
	case stored.Syncing && stored.Queued:
		m.Sync = SyncingThenQueued
	case stored.Syncing:
		m.Sync = Syncing
	case stored.Queued:
		m.Sync = Queued
	}
	return m
}
