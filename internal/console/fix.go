package console

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/plan/diff"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/secrets"
	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

// fixForm is what the page of a fix has beyond any other question's.
type fixForm struct {
	Causes  []release.Cause
	Changed []release.Difference
	Logs    []shownLog
	// Current are the values that the fix goes on top of, and Of names the member that has them. Unread says why there
	// are none.
	Current    release.ShownValues
	Of, Unread string

	// IsPlanned is set once the typed values have a diff. Hooks then says which are still to run.
	IsPlanned bool
	Hooks     string
	IdleKeys  []string
	// AsksAboutHooks is set if the fix may change a hook that has run.
	AsksAboutHooks bool
	// ToCommit has the lines for the BelayRelease of a release that IsManaged.
	IsManaged bool
	ToCommit  string
}

func (f *fixForm) readCurrent(ctx context.Context, client *starter.Client, at place) {
	var err error
	if f.Current, err = client.Values(ctx, at.Namespace, at.Name); err != nil {
		f.Unread = "Its values could not be read: " + text.Line(err.Error(), 300)
	}
}

var hookFlags = strings.NewReplacer("--rerun-hooks", "“Run it again”", "--keep-hooks", "“Keep its result”")

// previewFix plans the typed values, and gives the question its button only if that fix would be taken.
func (q *question) previewFix(plan func(release.Values) ([]release.FleetDiff, error)) {
	q.Yes = ""
	q.Fix.AsksAboutHooks = q.Fix.AsksAboutHooks || q.Typed.Hooks != ""
	if strings.TrimSpace(q.Typed.Values) == "" {
		return
	}
	values, err := parseValues(q.Typed.Values)
	if err == nil {
		q.Diffs, err = plan(values)
	}
	for _, one := range q.Diffs {
		q.Fix.IdleKeys = append(q.Fix.IdleKeys, one.IdleKeys...)
	}
	if err = cmp.Or(err, q.whyNotToSend(values)); err != nil {
		q.Diffs = nil
		q.refuse(err)
	} else {
		q.Yes, q.Fix.IsPlanned = "Send this fix", true
	}
	if q.Refusal != nil {
		refusal := *q.Refusal
		refusal.Message = hookFlags.Replace(refusal.Message)
		q.Fix.AsksAboutHooks = q.Fix.AsksAboutHooks || refusal.Message != q.Refusal.Message
		q.Refusal = &refusal
	}
	if q.Fix.IsPlanned && q.Fix.IsManaged {
		q.Fix.ToCommit = inSpec(diff.MaskedYAML(values, text.NewMask(secrets.InValues(values)...)))
	}
}

// whyNotToSend is for a fix that all of a fleet's first wave would refuse, or that changes nothing. A key that one
// member has already may still change the others, so in a fleet that goes only for keys that it does not have.
func (q *question) whyNotToSend(values release.Values) error {
	const title = "This fix cannot be sent"
	isTaken := func(one release.FleetDiff) bool { return one.Trouble == "" }
	if len(q.Diffs) > 0 && !slices.ContainsFunc(q.Diffs, isTaken) {
		return problem{http.StatusUnprocessableEntity, title, q.Diffs[0].Trouble}
	}
	idle := slices.Clone(q.Fix.IdleKeys)
	if q.At.Kind == run.FleetPages {
		idle = slices.DeleteFunc(idle, q.Fix.mayHave)
	}
	if len(idle) > 0 && areAllIdle("", values, idle) {
		return problem{http.StatusUnprocessableEntity, title, sentence(words.IdleKeys(idle))}
	}
	return nil
}

// mayHave reports whether the current values have that key, or are not known.
func (f fixForm) mayHave(key string) bool {
	all := []string{f.Current.Given, f.Current.Defaults}
	return f.Unread != "" || slices.ContainsFunc(all, func(shown string) bool {
		var values map[string]any
		_ = yaml.Unmarshal([]byte(shown), &values) // it was written from such
		_, has, _ := unstructured.NestedFieldNoCopy(values, strings.Split(key, ".")...)
		return has
	})
}

func areAllIdle(prefix string, values release.Values, idleKeys []string) bool {
	for key, value := range values {
		inner, _ := value.(map[string]any)
		if !slices.Contains(idleKeys, prefix+key) && (len(inner) == 0 || !areAllIdle(prefix+key+".", inner, idleKeys)) {
			return false
		}
	}
	return true
}

// inSpec is values as they stand in a BelayRelease.
func inSpec(values string) string {
	return "spec:\n  values:\n    " + strings.ReplaceAll(strings.TrimSpace(values), "\n", "\n    ")
}
