package fleet

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// format is the version of a packed State. A field may be added within a version.
const format = 1

// The names by which the workflow, its activities and the SDK reach one another.
const (
	Workflow               = "Fleet"
	ActivityObserveMembers = "Survey"
	ActivitySyncMember     = "Visit"
	// QueryState answers with the packed State, and SignalDecide carries the SDK's Command.
	QueryState   = "state"
	SignalDecide = "decide"
)

// WorkflowID names a fleet's workflow.
func WorkflowID(name string) string { return "belay-fleet/" + name }

// Pack compresses the state, so that ten thousand members fit in one of Temporal's payloads.
func (s *State) Pack() ([]byte, error) {
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // the level is valid
	if err := json.NewEncoder(writer).Encode(s); err != nil {
		return nil, err
	}
	err := writer.Close()
	return packed.Bytes(), err
}

// Unpack is the reverse of Pack.
func Unpack(packed []byte) (*State, error) {
	s := &State{}
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err == nil {
		err = json.NewDecoder(reader).Decode(s)
	}
	switch {
	case s.Format > format:
		return nil, fmt.Errorf("the fleet's state has format %d, from a newer Belay; upgrade Belay", s.Format)
	case err != nil, len(s.Passes) == 0:
		return nil, fmt.Errorf("this is not a fleet's state; start a fleet with belay fleet apply")
	}
	return s, nil
}

// Command is a decision on its way to a fleet.
type Command struct {
	ID     string         `json:"id,omitempty"`
	Action release.Action `json:"action"`
	release.FleetAnswer
	// Confirmed is set when an API server has confirmed the name in By.
	Confirmed bool `json:"confirmed,omitempty"`
	// Fix holds a fix's values, where the SDK has packed them.
	Fix Layer `json:"fix,omitzero"`
	// Interrupted marks a pause that comes from a cancelled pipeline, which the next apply ends.
	Interrupted bool `json:"interrupted,omitempty"`
	// Access renews the credentials of the contexts that it names.
	Access    map[string]Access `json:"access,omitempty"`
	Malformed string            `json:"-"`
}

// Address says where to find a member.
type Address struct {
	Member      string `json:"member"`
	Namespace   string `json:"namespace"`
	Credentials string `json:"credentials,omitempty"`
}

// ObserveRequest asks how some members stand. It changes nothing, but resumes a run whose owner is lost.
type ObserveRequest struct {
	Fleet   string    `json:"fleet"`
	Release string    `json:"release"`
	Members []Address `json:"members"`
	// Insist makes it an error if none can be reached, so that Temporal's retries do the waiting and add no history.
	Insist bool `json:"insist,omitempty"`
	// Recover asks for the fixes that the journals record.
	Recover bool `json:"recover,omitempty"`
}

// SyncRequest is the input of a visit: all that a member is to be given.
type SyncRequest struct {
	Address
	Spec       release.Spec   `json:"spec"`
	Membership run.Membership `json:"membership"`
	By         string         `json:"by,omitempty"`
	Goal       Goal           `json:"goal,omitempty"`
	Pin        string         `json:"pin,omitempty"`
	Shared     Layer          `json:"shared,omitzero"`
	Own        Layer          `json:"own,omitzero"`
	Fixes      []Fix          `json:"fixes,omitempty"`
	// Execution is that of the fleet's workflow which gave the order.
	Execution string `json:"execution,omitempty"`
	// EverSucceeded is the member's own.
	EverSucceeded bool `json:"had,omitempty"`
	// Ask, if set, is all that the visit does.
	Ask *run.Command `json:"ask,omitempty"`
}

// MemberObservation is what a survey or a visit found.
type MemberObservation struct {
	Report run.Report `json:"report,omitzero"`
	// Move is what a visit did, and Trouble is why it could not. With Offline, the member could not even be looked at.
	Move    Move           `json:"move,omitempty"`
	Trouble *release.Cause `json:"trouble,omitempty"`
	Offline bool           `json:"offline,omitempty"`
	Fixes   []Fix          `json:"fixes,omitempty"`
}
