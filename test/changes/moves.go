package changes

import (
	"encoding/base64"
	"fmt"
	"reflect"
	"slices"

	"github.com/belay/belay/internal/rules/manifest"
)

// move is one sort of change. It may find nothing to change in a subject, and then leaves it as it is.
type move struct {
	sort string
	make func(*Chart, *subject) (what string)
}

// moves has those twice that few charts are open to.
var moves = []move{
	{"add or change a field", onField(anyField, giveValue)},
	{"drop a field", onField(isOptional, func(_ *Chart, s *subject, f field) { s.drop(f.Path) })},
	{"null a field", onField(isOptional, func(_ *Chart, s *subject, f field) { s.set(f.Path, nil) })},
	{"empty a field", onField(isOptional, empty)},
	{"retype a field", onField(hasTwoTypes, retype)},
	{"switch a one-of", onField(func(_ *subject, f field) bool { return f.OneOf }, giveValue)},
	{"reorder a list", onField(hasEntries, reorder)},
	{"rename a list's entry", onField(hasEntries, renameEntry)},
	{"repeat a list's entry", onField(hasEntries, repeatEntry)},
	{"remove a list's entry", onField(hasEntries, removeEntry)},
	{"move between hook and object", toggleHook},
	{"move between API versions", changeVersion},
	{"move between API versions", changeVersion},
	{"move between data and stringData", moveSecretData},
	{"move between data and stringData", moveSecretData},
	{"turn an autoscaler on or off", toggleAutoscaler},
	{"turn an autoscaler on or off", toggleAutoscaler},
	{"rename an object", renameObject},
}

// onField makes a move of a change to one of the fields that fit.
func onField(fits func(*subject, field) bool, change func(*Chart, *subject, field)) func(*Chart, *subject) string {
	return func(c *Chart, s *subject) string {
		fitting := slices.DeleteFunc(slices.Clone(s.Fields), func(f field) bool { return !fits(s, f) })
		if len(fitting) == 0 {
			return ""
		}
		f := pick(c, fitting)
		change(c, s, f)
		return f.Path
	}
}

func anyField(*subject, field) bool { return true }

func isOptional(s *subject, f field) bool { return !f.Required && s.get(f.Path) != nil }

func hasTwoTypes(_ *subject, f field) bool {
	return reflect.TypeOf(f.Values[0]) != reflect.TypeOf(f.Values[len(f.Values)-1])
}

func hasEntries(s *subject, f field) bool { return len(s.list(f)) > 0 }

func (s *subject) list(f field) []any {
	list, _ := s.get(f.Path).([]any)
	return slices.Clone(list)
}

func giveValue(c *Chart, s *subject, f field) { s.set(f.Path, pick(c, f.Values)) }

func empty(_ *Chart, s *subject, f field) {
	switch s.get(f.Path).(type) {
	case string:
		s.set(f.Path, "")
	case []any:
		s.set(f.Path, []any{})
	case map[string]any:
		s.set(f.Path, map[string]any{})
	}
}

func retype(c *Chart, s *subject, f field) {
	isOfSameType := func(value any) bool { return reflect.TypeOf(value) == reflect.TypeOf(s.get(f.Path)) }
	s.set(f.Path, pick(c, slices.DeleteFunc(slices.Clone(f.Values), isOfSameType)))
}

func reorder(c *Chart, s *subject, f field) {
	list := s.list(f)
	c.dice.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	s.set(f.Path, list)
}

func renameEntry(c *Chart, s *subject, f field) {
	if entry, isMap := pick(c, s.list(f)).(map[string]any); isMap && f.Key != "" {
		entry[f.Key] = fmt.Sprint(entry[f.Key], "x")
	}
}

// repeatEntry gives the repeat another value if it has one, as when a chart's users override a variable.
func repeatEntry(c *Chart, s *subject, f field) {
	list := s.list(f)
	s.set(f.Path, append(list, pick(c, list)))
	if last := fmt.Sprintf("%s/%d/value", f.Path, len(list)); s.get(last) != nil {
		s.set(last, "again")
	}
}

func removeEntry(c *Chart, s *subject, f field) {
	list := s.list(f)
	if i := c.dice.IntN(len(list)); len(list) > 1 {
		s.set(f.Path, slices.Delete(list, i, i+1))
	}
}

func toggleHook(_ *Chart, s *subject) string {
	const hook = "helm.sh/hook"
	switch {
	case !s.MayBeHook:
	case manifest.Annotation(manifest.Wrap(s.Object), hook) == "":
		manifest.Annotate(manifest.Wrap(s.Object), hook, "pre-install,pre-upgrade")
	default:
		delete(manifest.Map(s.Object, "metadata", "annotations"), hook)
	}
	return ""
}

func changeVersion(c *Chart, s *subject) string {
	if c.autoscaler != "" {
		c.autoscaler = pick(c, []string{"autoscaling/v1", "autoscaling/v2"})
		return "its autoscaler"
	}
	if len(s.Versions) > 0 {
		s.set("apiVersion", pick(c, s.Versions))
	}
	return ""
}

func moveSecretData(_ *Chart, s *subject) string {
	if s.get("kind") != "Secret" {
		return ""
	}
	if texts := manifest.Map(s.Object, "stringData"); len(texts) > 0 {
		for key := range texts {
			s.set("data/"+key, base64.StdEncoding.EncodeToString([]byte(manifest.String(texts, key))))
		}
		s.drop("stringData")
		return "to data"
	}
	for key := range manifest.Map(s.Object, "data") {
		text, _ := base64.StdEncoding.DecodeString(manifest.String(s.Object, "data", key)) // they are all valid
		s.set("stringData/"+key, string(text))
	}
	s.drop("data")
	return "to stringData"
}

// toggleAutoscaler does as charts do: most leave replicas out while it is on, and some do not.
func toggleAutoscaler(c *Chart, s *subject) string {
	switch {
	case !c.Autoscaled:
		return ""
	case c.autoscaler != "":
		c.autoscaler = ""
		s.set("spec/replicas", 2.0)
		return "off"
	}
	c.autoscaler = "autoscaling/v2"
	if c.dice.IntN(3) > 0 {
		s.drop("spec/replicas")
	}
	return "on"
}

func renameObject(c *Chart, s *subject) string {
	if c.dice.IntN(2) == 0 { // it fits every subject, and would otherwise be the most common move
		s.set("metadata/name", s.name()+"-x")
	}
	return ""
}
