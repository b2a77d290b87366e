// Package fleet holds a fleet's State and the pure rules that change it: whose turn it is, when to stop, and what a decision means.
// The members' journals are the truth. The State is what the fleet last heard of them.
package fleet

import (
	"time"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// State is one rollout of one fleet file.
type State struct {
	Format  int    `json:"format"`
	Name    string `json:"name"`
	Release string `json:"release"`
	By      string `json:"by,omitempty"`
	// Pin is the digest of the source. Workers in other clusters fetch Source, and check it against that.
	Pin    string         `json:"pin"`
	Source release.Source `json:"source,omitzero"`
	// Shared is what the file gives to every member. Common is a digest of that, and Digest of the whole file.
	Shared Layer          `json:"shared"`
	Common string         `json:"common"`
	Digest string         `json:"digest"`
	Rules  Rules          `json:"rules"`
	Limits release.Limits `json:"limits,omitzero"`
	// Access holds, by kube context, how the embedded engine reaches each cluster.
	Access  map[string]Access `json:"access,omitempty"`
	Members []Member          `json:"members"`

	Fixes []Fix `json:"fixes,omitempty"`
	// Passes is a stack. The file's own is at the bottom, and only the top one moves.
	Passes []Pass `json:"passes"`
	// Surveyed is set once every member's journal has been asked for. Nothing starts before that.
	Surveyed bool `json:"surveyed,omitempty"`
	// Fresh is set until the file's waves are laid out, which waits for the survey.
	Fresh bool `json:"fresh,omitempty"`
	// Rebuilding is set when nothing is known of earlier rollouts, so that the survey must recover their fixes.
	Rebuilding bool `json:"rebuilding,omitempty"`
	// Dormant is set in an execution that was started only to take a decision. If that is refused, it ends having done nothing.
	Dormant bool `json:"dormant,omitempty"`
	// Paused says who paused the fleet, and Interrupted that it was a cancelled pipeline. Undone is set by a rollback of all of it.
	Paused      string     `json:"paused,omitempty"`
	Interrupted bool       `json:"interrupted,omitempty"`
	Aborted     bool       `json:"aborted,omitempty"`
	Undone      bool       `json:"undone,omitempty"`
	Decisions   []Decision `json:"decisions,omitempty"`

	// recovered lists the fixes that the survey in progress has found in journals alone.
	recovered []string
}

// Access names a caller's credentials in the engine's folder. Server pins the context to one cluster.
type Access struct {
	Credentials string `json:"credentials,omitempty"`
	Server      string `json:"server"`
}

// Layer is one part of a member's input, as a packed bundle.Input.
type Layer struct {
	Digest string `json:"digest,omitempty"`
	// Data is empty where the embedded engine keeps it, out of history.
	Data []byte `json:"data,omitempty"`
	// Values are those of a signal, which come unpacked.
	Values release.Values `json:"values,omitempty"`
}

// Fix is values on top of the file's.
type Fix struct {
	ID string `json:"id"`
	Layer
	// Everyone is set unless the fix was for chosen members.
	Everyone bool `json:"everyone,omitempty"`
	// Answer has the rest of the decision, for the members that are fixed in place.
	Answer release.Answer `json:"answer,omitzero"`
}

// Target is a member as the file describes it.
type Target struct {
	Name            string              `json:"name"`
	Namespace       string              `json:"namespace"`
	Context         string              `json:"context,omitempty"`
	TaskQueue       string              `json:"taskQueue,omitempty"`
	CreateNamespace bool                `json:"createNamespace,omitempty"`
	ValuesFrom      []release.SecretKey `json:"valuesFrom,omitempty"`
	Own             Layer               `json:"own,omitzero"`
	// File is the digest of all that the file gives to this member.
	File string `json:"file"`
}

// Goal is where a member is to end up.
type Goal string

// The goals.
const (
	GoalInput    Goal = ""
	GoalRollback Goal = "rollback"
	GoalNone     Goal = "none"
)

// Undoing stands in for the file's digest in the membership of a rollback, which takes that input away.
const Undoing = "rollback"

// Member is a target, and what the fleet knows of it.
type Member struct {
	Target
	Goal Goal `json:"goal,omitempty"`
	// Fixes are the IDs of those that it is to have.
	Fixes []string   `json:"fixes,omitempty"`
	Seen  run.Report `json:"seen,omitzero"`
	// Tried is the aim that it was last given. A member is given each aim once, unless a person asks again.
	Tried string `json:"tried,omitempty"`
	// EverSucceeded is set once it has succeeded with the file's input. If that is gone since, someone meant it, and only a person overrides that.
	EverSucceeded bool `json:"had,omitempty"`
	// Trouble is why its last visit came to nothing.
	Trouble *release.Cause `json:"trouble,omitempty"`
	Offline *release.Cause `json:"offline,omitempty"`
	// Ask is a decision for its run, and Again asks for a new try at its aim. Neither waits for a wave.
	Ask      *run.Command `json:"ask,omitempty"`
	Again    bool         `json:"again,omitempty"`
	Visiting bool         `json:"visiting,omitempty"`
	Outcome  string       `json:"outcome,omitempty"`
}

// Decision is the record of a command, which its sender finds by ID.
type Decision struct {
	ID string `json:"id,omitempty"`
	release.Decision
}

// Layers lists every layer of input.
func (s *State) Layers() []*Layer {
	layers := []*Layer{&s.Shared}
	for i := range s.Members {
		layers = append(layers, &s.Members[i].Own)
	}
	for i := range s.Fixes {
		layers = append(layers, &s.Fixes[i].Layer)
	}
	return layers
}

func (s *State) byName() map[string]*Member {
	members := make(map[string]*Member, len(s.Members))
	for i := range s.Members {
		members[s.Members[i].Name] = &s.Members[i]
	}
	return members
}

// indexes lists the members that match, in the file's order.
func (s *State) indexes(match func(*Member) bool) (found []int) {
	for i := range s.Members {
		if match(&s.Members[i]) {
			found = append(found, i)
		}
	}
	return found
}

// Rules are the file's rollout section, with every default filled in.
type Rules struct {
	Waves          []Amount      `json:"waves"`
	MaxParallel    int           `json:"maxParallel"`
	MaxHeld        int           `json:"maxHeld"`
	MaxUnreachable int           `json:"maxUnreachable"`
	Soak           time.Duration `json:"soak,omitempty"`
	ApproveWaves   bool          `json:"approveWaves,omitempty"`
}
