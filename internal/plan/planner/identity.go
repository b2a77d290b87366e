package planner

import (
	"cmp"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/bundle"
)

// knownHooks lists the hooks that do work and that the run has had so far.
func knownHooks(earlier *bundle.Rendered) []bundle.Hook {
	var known []bundle.Hook
	for _, hook := range earlier.Hooks {
		hook.Template = earlier.Record.Hooks[hook.Index].Path
		known = append(known, hook)
	}
	return slices.DeleteFunc(append(known, earlier.Dropped...), func(hook bundle.Hook) bool { return !hook.Runs() })
}

// retiredHooks lists the supporting hooks that the run has had so far, and whose objects the fix no longer has.
func retiredHooks(earlier, fixed *bundle.Rendered) []bundle.Hook {
	kept := object.Set{}
	for _, hook := range fixed.Hooks {
		kept[manifest.RefOf(hook.Object).Key()] = true
	}
	for _, entry := range fixed.Entries {
		kept[entry.Ref().Key()] = true
	}
	return slices.DeleteFunc(slices.Concat(earlier.Hooks, earlier.Retired), func(hook bundle.Hook) bool {
		return hook.Runs() || !hook.NeedsCleanup() || kept[manifest.RefOf(hook.Object).Key()]
	})
}

// identify gives each hook of a fix the identity of the known hook that it continues, and returns the known ones that
// are left over.
//
// Charts put image tags and checksums in the names of their hooks, so a name alone does not tell. In doubt two hooks
// count as one: a person is then asked, where otherwise a migration would run twice.
func identify(hooks, known []bundle.Hook, release string) (dropped []bundle.Hook) {
	continues, continued := map[int]bool{}, map[int]bool{}
	howAlike := func(i, k int) int { return likeness(hooks[i], known[k], release) }
	for i, k := range pairUp(len(hooks), len(known), howAlike) {
		continues[i] = true
		continued[k] = true
		setKey(&hooks[i], known[k].Key())
	}
	for i := range hooks {
		// A new hook may have the name that a renamed one began with.
		hasItsKey := func(old bundle.Hook) bool { return old.Key() == hooks[i].Key() }
		for !continues[i] && slices.ContainsFunc(known, hasItsKey) {
			setKey(&hooks[i], hooks[i].Key()+"+")
		}
	}
	for k, old := range known {
		if !continued[k] {
			dropped = append(dropped, old)
		}
	}
	return dropped
}

// pairUp matches the items of two lists, the likeliest pairs first, and gives each index of the first its partner.
// A likeness of zero makes no pair.
func pairUp(first, second int, likeness func(a, b int) int) map[int]int {
	type pair struct{ a, b, likeness int }
	var pairs []pair
	for a := range first {
		for b := range second {
			if score := likeness(a, b); score > 0 {
				pairs = append(pairs, pair{a, b, score})
			}
		}
	}
	slices.SortStableFunc(pairs, func(x, y pair) int { return cmp.Compare(y.likeness, x.likeness) })
	partners, taken := map[int]int{}, map[int]bool{}
	for _, p := range pairs {
		if _, hasOne := partners[p.a]; !hasOne && !taken[p.b] {
			partners[p.a] = p.b
			taken[p.b] = true
		}
	}
	return partners
}

func setKey(hook *bundle.Hook, key string) {
	if key != hook.Step {
		hook.Identity = key
	}
}

// The points for each sign that two hooks are one. What a hook does counts for more than its name, which may be only
// its place in a list. Any sign within one event counts for more than a move to another.
const (
	sameSpec          = 10_000
	sameStep          = 1000
	sameTemplate      = 100
	sameWord          = 2
	movedToOtherEvent = 1
)

// likeness says how sure it is that a hook continues an old one. It is zero if nothing speaks for that.
func likeness(hook, old bundle.Hook, release string) int {
	ref := manifest.RefOf(hook.Object)
	oldRef := manifest.RefOf(old.Object)
	ofAKind := ref.Kind == oldRef.Kind || ref.IsTask() && oldRef.IsTask()
	onlyOneTests := (hook.Event == run.EventTest) != (old.Event == run.EventTest)
	if !hook.Runs() || !ofAKind || onlyOneTests {
		return 0
	}
	spec := hook.Object.Object["spec"]
	doesTheSame := spec != nil && reflect.DeepEqual(spec, old.Object.Object["spec"])
	words := nameWords(hook, release)
	oldWords := nameWords(old, release)
	if hook.Event != old.Event {
		if doesTheSame || slices.Equal(words, oldWords) {
			return movedToOtherEvent
		}
		return 0
	}
	score := 0
	if doesTheSame {
		score += sameSpec
	}
	if hook.Step == old.Step {
		score += sameStep
	}
	if templateName(hook) == templateName(old) {
		score += sameTemplate
	}
	for _, word := range words {
		if slices.Contains(oldWords, word) {
			score += sameWord
		}
	}
	return score
}

var word = regexp.MustCompile(`[a-z]{2,}`)

// nameWords are the words in a hook's name that say what it does.
func nameWords(hook bundle.Hook, release string) []string {
	name := cmp.Or(hook.Object.GetName(), hook.Object.GetGenerateName())
	return word.FindAllString(strings.TrimPrefix(name, release+"-"), -1)
}

// templateName leaves out what differs between two copies of a source: a chart's name, and the folder and line of plain
// YAML.
func templateName(hook bundle.Hook) string {
	if _, inChart, found := strings.Cut(hook.Template, "/"); found && strings.Contains(hook.Template, "/templates/") {
		return inChart
	}
	file, _, _ := strings.Cut(path.Base(hook.Template), ":")
	return file
}
