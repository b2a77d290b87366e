package login

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/belay/belay/internal/util/text"
)

const (
	// knownAfterwards is how long an ended session still says whose text a form has brought. It shows no page.
	knownAfterwards = 24 * time.Hour
	// mostGroupBytes keeps the cookie within what browsers and proxies take by default.
	mostGroupBytes = 1200
)

// SignOuts has the sessions that have been ended before their time. All of a team's consoles share it.
type SignOuts interface {
	Add(ctx context.Context, id string, until time.Time) error
	Has(ctx context.Context, id string) (bool, error)
}

// session is what the cookie holds.
type session struct {
	ID    string    `json:"id"`
	Until time.Time `json:"until"`
	Person
	// GroupsDigest stands for groups that are too many for a cookie. The console keeps those in memory, so after a
	// restart their owner passes through the provider once more.
	GroupsDigest string `json:"groupsDigest,omitempty"`
}

var (
	errNoSession = errors.New("there is no session")
	// errLapsed comes with the name of the session's person.
	errLapsed = errors.New("the session has ended")
)

func (g *gate) startSession(w http.ResponseWriter, person Person) error {
	s := session{ID: rand.Text(), Until: time.Now().Add(g.Lifetime), Person: person}
	if joined := fmt.Sprintf("%q", person.Groups); len(joined) > mostGroupBytes {
		s.Groups, s.GroupsDigest = nil, fmt.Sprintf("%x", sha256.Sum256([]byte(joined)))
		g.groups.Add(s.GroupsDigest, person.Groups)
	}
	return g.sessions.write(w, s)
}

func (g *gate) visitorOf(r *http.Request) (Visitor, error) {
	var s session
	if g.sessions.read(r, &s) != nil {
		return Visitor{}, errNoSession
	}
	isSignedOut, err := g.SignOuts.Has(r.Context(), s.ID)
	if isSignedOut {
		return Visitor{}, errNoSession
	}
	hasGroups := true
	if s.GroupsDigest != "" {
		s.Groups, hasGroups = g.groups.Get(s.GroupsDigest)
	}
	if time.Now().After(s.Until) || !hasGroups {
		return Visitor{Person: Person{Name: s.Name}}, errLapsed
	}
	return Visitor{Person: s.Person, Doubt: err}, nil
}

// signOut keeps the cookie if the sign-out cannot be stored, so that the person can try again.
func (g *gate) signOut(w http.ResponseWriter, r *http.Request) {
	var s session
	if _, err := g.visitorOf(r); !errors.Is(err, errNoSession) && g.sessions.read(r, &s) == nil {
		if err := g.SignOuts.Add(r.Context(), s.ID, s.Until.Add(knownAfterwards)); err != nil {
			g.Logger.Error("A sign-out could not be stored", "name", s.Name, "error", err)
			g.pages.ShowNotice(w, r, http.StatusBadGateway, Notice{
				Title: "You are not signed out yet", Message: text.Line(err.Error(), 500),
				Link: "/", Label: "Go back, and try again",
			})
			return
		}
	}
	g.sessions.clear(w)
	http.Redirect(w, r, noticePath, http.StatusSeeOther)
}
