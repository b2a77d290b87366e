package fleet

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// These bound the text of diffs: of one member, and of all groups together.
const (
	mostDiffBytesOfOne = 256 << 10
	mostDiffBytes      = 768 << 10
)

const ownNamespace = "<namespace>"

// MemberDiff is what one member's run would change.
type MemberDiff struct {
	// Key is equal for members whose diffs differ in no more than their own namespaces.
	Key      string           `json:"key"`
	Changes  []release.Change `json:"changes,omitempty"`
	Trouble  string           `json:"trouble,omitempty"`
	IdleKeys []string         `json:"idleKeys,omitempty"`
}

// DiffOf makes a member's diff of its plan. The key covers all of that, also what is cut off.
func DiffOf(namespace string, changes []release.Change, trouble string) MemberDiff {
	key := sha256.New()
	fmt.Fprintln(key, inAnyNamespace(release.FleetDiff{Changes: changes, Trouble: trouble}, namespace))
	room := mostDiffBytesOfOne
	return MemberDiff{Key: fmt.Sprintf("%.12x", key.Sum(nil)), Changes: cutDown(changes, &room), Trouble: trouble}
}

// cutDown shortens the diffs to what there is room for, and takes that room.
func cutDown(changes []release.Change, room *int) []release.Change {
	const least = 10
	cut := append([]release.Change{}, changes...)
	for i, change := range cut {
		cut[i].Diff = text.Cap(change.Diff, max(*room, least))
		*room -= len(cut[i].Diff) + len(change.Object)
	}
	return cut
}

func inAnyNamespace(diff release.FleetDiff, namespace string) release.FleetDiff {
	diff.Trouble = replaceName(diff.Trouble, namespace, ownNamespace)
	diff.Changes = slices.Clone(diff.Changes)
	for i, change := range diff.Changes {
		diff.Changes[i].Object = replaceName(change.Object, namespace, ownNamespace)
		diff.Changes[i].Fields = replaceName(change.Fields, namespace, ownNamespace)
		diff.Changes[i].Diff = replaceName(change.Diff, namespace, ownNamespace)
	}
	return diff
}

// Diffs groups members by their diffs. It is not safe for concurrent use.
type Diffs struct {
	groups []diffGroup
	spent  int
}

type diffGroup struct {
	key string
	// diff is that of a member in this namespace. isMixed is set if another member has another one.
	diff      release.FleetDiff
	namespace string
	isMixed   bool
	members   []int
}

// IsFull reports whether there is no room for another group's diff.
func (d *Diffs) IsFull() bool { return d.spent >= mostDiffBytes }

// NotPlanned stands for the diff of a member that could not be planned.
func NotPlanned(namespace string, why release.Cause) MemberDiff {
	return DiffOf(namespace, nil, "no plan could be made: "+why.String())
}

// NotShown stands for the diff of a member that there is no room for.
func NotShown() MemberDiff {
	return MemberDiff{Key: "not shown", Trouble: "there are too many diffs, so those of these members are not shown"}
}

// ToPlan lists the members that the present wave would start or, for a dry run, all that would be given the input.
func (s *State) ToPlan(isDryRun bool) []int {
	if isDryRun {
		return s.where(func(m *Member) bool { return m.Goal != GoalNone && m.Offline == nil && !m.hasDesiredInput() })
	}
	return s.DueInWave()
}

// Add takes the diff of the state's member i.
func (d *Diffs) Add(s *State, i int, diff MemberDiff) {
	namespace := s.Members[i].Namespace
	at := slices.IndexFunc(d.groups, func(group diffGroup) bool { return group.key == diff.Key })
	if at < 0 {
		room := mostDiffBytes - d.spent
		first := release.FleetDiff{Changes: cutDown(diff.Changes, &room), Trouble: diff.Trouble}
		d.spent = mostDiffBytes - room
		d.groups = append(d.groups, diffGroup{key: diff.Key, diff: first, namespace: namespace})
		at = len(d.groups) - 1
	}
	group := &d.groups[at]
	group.members = append(group.members, i)
	group.diff.IdleKeys = append(group.diff.IdleKeys, diff.IdleKeys...)
	group.isMixed = group.isMixed || namespace != group.namespace
}

// Groups lists each diff once. The commonest comes first, and members keep the file's order.
func (d *Diffs) Groups(s *State) []release.FleetDiff {
	for _, group := range d.groups {
		slices.Sort(group.members)
	}
	groups := slices.Clone(d.groups)
	slices.SortFunc(groups, func(a, b diffGroup) int {
		return cmp.Or(len(b.members)-len(a.members), a.members[0]-b.members[0])
	})
	diffs := []release.FleetDiff{}
	for _, group := range groups {
		diff := group.diff
		if group.isMixed {
			diff = inAnyNamespace(diff, group.namespace)
		}
		for _, i := range group.members {
			diff.Members = append(diff.Members, s.Members[i].Name)
		}
		diffs = append(diffs, diff)
	}
	return diffs
}
