package fleet

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
)

// format is the version of a packed State. A field may be added within a version.
const format = 1

// storedState is a State in format 1, which spells its named states as flags.
type storedState struct {
	*State
	Members     []storedMember `json:"members"`
	Observed    bool           `json:"surveyed,omitempty"`
	Rebuilding  bool           `json:"rebuilding,omitempty"`
	PausedBy    string         `json:"paused,omitempty"`
	Interrupted bool           `json:"interrupted,omitempty"`
	Aborted     bool           `json:"aborted,omitempty"`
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

var errNotAState = errors.New("this is not a fleet's state; start a fleet with belay fleet apply")

// Unpack is the reverse of Pack.
func Unpack(packed []byte) (*State, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, errNotAState
	}
	stored := storedState{State: &State{}}
	err = json.NewDecoder(reader).Decode(&stored)
	switch {
	case stored.Format > format: // which may well not decode
		return nil, fmt.Errorf("the fleet's state has format %d, from a newer Belay; upgrade Belay", stored.Format)
	case err != nil, len(stored.Passes) == 0:
		return nil, errNotAState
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
