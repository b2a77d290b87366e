package login

import (
	"crypto/hkdf"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/gorilla/securecookie"
)

// cookie is one that only this console can read or make, and that ends after its lifetime whatever the browser does.
type cookie struct {
	template http.Cookie
	codec    *securecookie.SecureCookie
}

func newCookie(config Config, purpose string, lifetime time.Duration) (cookie, error) {
	// A session is not valid at another console, nor after its claims are read in another way.
	about := fmt.Sprint(purpose, config.URL, config.Issuer, config.ClientID, config.Claims)
	keys, err := hkdf.Key(sha256.New, []byte(config.SessionKey), nil, about, 64)
	if err != nil {
		return cookie{}, err
	}
	seconds := int(lifetime.Seconds())
	c := cookie{
		template: http.Cookie{
			Name: "belay-" + purpose, Path: "/", MaxAge: seconds, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		},
		codec: securecookie.New(keys[:32], keys[32:]).MaxAge(seconds).MaxLength(4000),
	}
	c.codec.SetSerializer(securecookie.JSONEncoder{})
	if config.URL.Scheme == "https" {
		c.template.Secure = true
		c.template.Name = "__Host-" + c.template.Name // no other host of the domain can set it
	}
	return c, nil
}

func (c cookie) write(w http.ResponseWriter, value any) (err error) {
	c.template.Value, err = c.codec.Encode(c.template.Name, value)
	if err == nil {
		http.SetCookie(w, &c.template)
	}
	return err
}

func (c cookie) read(r *http.Request, into any) error {
	found, err := r.Cookie(c.template.Name)
	if err != nil {
		return err
	}
	return c.codec.Decode(c.template.Name, found.Value, into)
}

func (c cookie) clear(w http.ResponseWriter) {
	c.template.MaxAge = -1
	http.SetCookie(w, &c.template)
}

// named is one of several cookies of this kind.
func (c cookie) named(id string) cookie {
	c.template.Name += "-" + id
	return c
}

// keepNewest clears the others of those. A browser sends the oldest first.
func (c cookie) keepNewest(w http.ResponseWriter, r *http.Request, most int) {
	var ids []string
	for _, sent := range r.Cookies() {
		if id, isOfKind := strings.CutPrefix(sent.Name, c.template.Name+"-"); isOfKind {
			ids = append(ids, id)
		}
	}
	for _, id := range ids[:max(0, len(ids)-most)] {
		c.named(id).clear(w)
	}
}
