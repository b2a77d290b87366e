package console

import (
	"crypto/rand"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/belay/belay/release"
)

// Drafts are in memory, since the cluster may be what has failed, and since values can be secret and so belong in no
// address.
const (
	draftLifetime = 12 * time.Hour
	mostDrafts    = 30
	mostTypists   = 1000
)

// typed is a person's own text for a decision.
type typed struct {
	Reason, Values string
	Hooks          release.HookChoice
}

// draft is what one form has brought. The zero draft has nothing.
type draft struct {
	ID string
	typed
	// Refusal is why nothing came of the form.
	Refusal *problem

	at      place
	expires time.Time
}

// drafts has each person's latest, oldest first.
type drafts struct {
	mu       sync.Mutex
	byPerson *lru.Cache[string, []draft]
}

func newDrafts() *drafts {
	byPerson, _ := lru.New[string, []draft](mostTypists) // it fails only for a size below one
	return &drafts{byPerson: byPerson}
}

// keep makes a draft of a form. A field that the form does not have stays as it was last typed for that place.
func (d *drafts) keep(person string, at place, fields url.Values) draft {
	kept := d.find(person, at, "").typed
	if fields.Has("reason") {
		kept.Reason = fields.Get("reason")
	}
	if fields.Has("values") {
		kept.Values = strings.ReplaceAll(fields.Get("values"), "\r\n", "\n")
		kept.Hooks = release.HookChoice(fields.Get("hooks"))
	}
	return d.add(person, at, kept)
}

// add makes the text the latest for that place. Earlier drafts stay, for the pages that a person goes back to.
func (d *drafts) add(person string, at place, text typed) draft {
	added := draft{ID: rand.Text()[:10], typed: text, at: at, expires: time.Now().Add(draftLifetime)}
	d.put(person, added)
	return added
}

func (d *drafts) put(person string, one draft) {
	d.mu.Lock()
	defer d.mu.Unlock()
	own, _ := d.byPerson.Get(person)
	own = slices.DeleteFunc(slices.Clone(own), func(other draft) bool {
		return other.ID == one.ID || time.Now().After(other.expires)
	})
	if own = append(own, one); len(own) > mostDrafts {
		at := spareAmong(own)
		own = slices.Delete(own, at, at+1)
	}
	d.byPerson.Add(person, own)
}

// spareAmong finds the oldest draft that is not the latest text for its place. Failing that, it takes the oldest.
func spareAmong(own []draft) int {
	for i, one := range own[:len(own)-1] {
		isForSamePlace := func(later draft) bool { return later.at == one.at }
		if one.typed == (typed{}) || slices.ContainsFunc(own[i+1:], isForSamePlace) {
			return i
		}
	}
	return 0
}

// find gives the person's draft of that ID. Failing that, it gives the text of their latest for the place.
func (d *drafts) find(person string, at place, id string) draft {
	d.mu.Lock()
	defer d.mu.Unlock()
	own, _ := d.byPerson.Get(person)
	var latest draft
	for _, one := range own {
		switch {
		case one.at != at || time.Now().After(one.expires):
		case one.ID == id:
			return one
		default:
			latest.typed = one.typed
		}
	}
	return latest
}
