// Package fleet holds a fleet's State and the pure rules that change it: whose turn it is, when to stop, and what a decision means.
// The members' journals are the truth. The State is what the fleet last heard of them.
package fleet

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/run"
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

// Member is a target, and what the fleet knows of it.
type Member struct {
	Target
	Goal Goal `json:"goal,omitempty"`
	// Fixes are the IDs of those that it is to have.
	Fixes []string   `json:"fixes,omitempty"`
	Seen  run.Report `json:"seen,omitzero"`
	// Tried is the aim that it was last given. A member is given each aim once, unless a person asks again.
	Tried string `json:"tried,omitempty"`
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

// standing is what a member means to the waves.
type standing int

const (
	due standing = iota
	busy
	done
	held
	offline
	leftOut
	standings
)

func (m *Member) standing() standing {
	switch {
	case m.Offline != nil && m.Goal != GoalNone && (!m.arrived() || m.Seen.Phase != release.Succeeded):
		return offline
	case m.Visiting, m.Offline == nil && (m.Ask != nil || m.Again):
		return busy
	case m.Goal == GoalNone:
		return leftOut
	case m.Moving():
		return busy
	case m.arrived() && m.Seen.Phase == release.Succeeded:
		return done
	case m.arrived(), m.Tried == m.aim():
		return held
	}
	return due
}

// Moving reports whether a run that the fleet started is under way.
func (m *Member) Moving() bool { return m.Seen.File != "" && isMoving(m.Seen.Phase) }

func isMoving(phase release.Phase) bool { return phase == release.Running || phase == release.Retrying }

// aim names what the member is to be given.
func (m *Member) aim() string {
	return strings.Join(append([]string{cmp.Or(string(m.Goal), m.File)}, m.Fixes...), "+")
}

// arrived reports whether the member's newest run has all that it is to be given, and has succeeded or still may.
func (m *Member) arrived() bool {
	if failed(m.Seen.Phase) {
		return false
	} else if m.Goal == GoalRollback {
		return m.Seen.File == string(GoalRollback)
	}
	return m.Seen.File == m.File && !slices.ContainsFunc(m.Fixes, func(id string) bool { return !slices.Contains(m.Seen.Fixes, id) })
}

func failed(phase release.Phase) bool { return phase.Ended() && phase != release.Succeeded }

// Begin makes a freshly read file ready to roll out. earlier is the fleet's last state, or nil if that is lost.
func (s *State) Begin(earlier *State) {
	s.Format, s.Rebuilding = Format, earlier == nil || earlier.Rebuilding
	s.Passes = []Pass{s.newPass(s.indexes(func(*Member) bool { return true }))}
	if earlier == nil {
		return
	}
	s.Decisions = earlier.Decisions
	if earlier.Undone {
		return
	}
	if !earlier.Aborted && !earlier.Interrupted {
		s.Paused = earlier.Paused // a pipeline that applies again must not undo a person's pause
	}
	if s.Common != earlier.Common {
		return
	}
	s.Fixes = earlier.Fixes
	known := earlier.byName()
	for i := range s.Members {
		switch m, before := &s.Members[i], known[s.Members[i].Name]; {
		case before == nil:
			m.Fixes = s.fixesForEveryone()
		case before.File == m.File:
			m.Fixes = before.Fixes
		}
	}
	if s.Digest == earlier.Digest && !earlier.Aborted && len(earlier.Passes) > 1 {
		s.Passes = append(s.Passes, earlier.Passes[1:]...) // a fix that failed its trial stays where it is
	}
}

// Forget drops what was heard of the members, for an execution that must ask them again.
func (s *State) Forget() {
	s.Surveyed = false
	for i := range s.Members {
		s.Members[i].Seen, s.Members[i].Visiting = run.Report{}, false
	}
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

func (s *State) fixesForEveryone() (ids []string) {
	for _, fix := range s.Fixes {
		if fix.Everyone {
			ids = append(ids, fix.ID)
		}
	}
	return ids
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
