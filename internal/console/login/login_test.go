package login

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestWhoATokenNames(t *testing.T) {
	for token, want := range map[string]Person{
		`{"email": "a@b", "groups": ["dev", "system:masters"]}`:       {Name: "a@b", Groups: []string{"dev"}},
		`{"email": "a@b", "email_verified": "true", "groups": "dev"}`: {Name: "a@b", Groups: []string{"dev"}},
		`{"email": "a@b", "groups": [1]}`:                             {Name: "a@b"},
		`{"email": "a@b", "email_verified": false}`:                   {},
		`{"email": "a@b", "_claim_names": {"groups": "src1"}}`:        {Name: "a@b", GroupsLeftOut: true},
		`{"email": "system:admin"}`:                                   {},
		`{"email": 1}`:                                                {},
		`{"sub": "a"}`:                                                {},
	} {
		var claims map[string]json.RawMessage
		require.NoError(t, json.Unmarshal([]byte(token), &claims))
		person, err := Claims{Username: "email", Groups: "groups"}.person("https://login.example", claims)
		require.Equal(t, want, person, token)
		require.Equal(t, want.Name == "", err != nil, token)
	}
}

func TestASignInReturnsToNoOtherSite(t *testing.T) {
	for path, want := range map[string]string{
		"/releases/a/b": "/releases/a/b", "//other.example": "/other.example", `/\other.example`: "/other.example",
		"/\t/other.example": "/%09/other.example",
	} {
		require.Equal(t, want, localPath((&url.URL{Path: path}).EscapedPath()))
	}
}

func TestAStateLeadsOnlyToAPageOfTheConsole(t *testing.T) {
	for page, want := range map[string]string{
		"/a?b=c": "/a?b=c", "https://other.example/a": "/a", "javascript:a": "/",
	} {
		id, got := splitState(stateOf("ID", page))
		require.Equal(t, []string{"ID", want}, []string{id, got})
	}
}

// signOuts is a list in memory, that fails with err.
type signOuts struct {
	ended map[string]bool
	err   error
}

func (s *signOuts) Add(_ context.Context, id string, _ time.Time) error {
	s.ended[id] = true
	return s.err
}

func (s *signOuts) Has(_ context.Context, id string) (bool, error) { return s.ended[id], s.err }

func TestWhatASessionIsStillGoodFor(t *testing.T) {
	away := errors.New("the cluster is away")
	for name, row := range map[string]struct {
		left time.Duration
		list signOuts
		want Visitor
		err  error
	}{
		"open":       {left: time.Hour, want: Visitor{Person: Person{Name: "a@b", Groups: []string{"dev"}}}},
		"expired":    {left: -time.Second, want: Visitor{Person: Person{Name: "a@b"}}, err: errLapsed},
		"signed out": {left: time.Hour, list: signOuts{ended: map[string]bool{"1": true}}, err: errNoSession},
		"in doubt": {
			left: time.Hour, list: signOuts{err: away},
			want: Visitor{Person: Person{Name: "a@b", Groups: []string{"dev"}}, Doubt: away},
		},
	} {
		g := &gate{Config: Config{URL: &url.URL{}, SessionKey: "one key", SignOuts: &row.list}}
		var err error
		g.sessions, err = newCookie(g.Config, "person", time.Hour)
		require.NoError(t, err)
		answer := httptest.NewRecorder()
		person := Person{Name: "a@b", Groups: []string{"dev"}}
		require.NoError(t, g.sessions.write(answer, session{ID: "1", Until: time.Now().Add(row.left), Person: person}))
		request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
		request.Header.Set("Cookie", answer.Header().Get("Set-Cookie"))
		visitor, err := g.visitorOf(request)
		require.Equal(t, row.want, visitor, name)
		require.Equal(t, row.err, err, name)
	}
}

func TestAProvidersRefusalNamesTheSettingAndNeverTheSecret(t *testing.T) {
	g := &gate{Config: Config{ClientSecret: "hunter2-hunter2"}}
	g.oauth.Scopes = []string{"openid", "groups"}
	require.ErrorContains(t, g.refusalOf("invalid_scope", "Invalid scopes"), "asks for the scopes openid, groups")
	require.NotContains(t, g.refusalOf("invalid_client", "hunter2-hunter2 is wrong").Error(), "hunter2")
}

func TestACookieIsOnlyGoodForWhatItWasMadeFor(t *testing.T) {
	config := Config{URL: &url.URL{Scheme: "https", Host: "belay.example"}, SessionKey: "one key"}
	made, err := newCookie(config, "session", time.Hour)
	require.NoError(t, err)
	answer := httptest.NewRecorder()
	require.NoError(t, made.write(answer, Person{Name: "a@b"}))
	sent, err := http.ParseSetCookie(answer.Header().Get("Set-Cookie"))
	require.NoError(t, err)
	require.Regexp(t, "^__Host-belay-session=.*; HttpOnly; Secure; SameSite=Lax$", sent.Raw)

	opens := func(config Config, purpose string) bool {
		reader, err := newCookie(config, purpose, time.Hour)
		require.NoError(t, err)
		request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
		request.Header.Set("Cookie", reader.template.Name+"="+sent.Value)
		return reader.read(request, new(Person)) == nil
	}
	require.True(t, opens(config, "session"))
	require.False(t, opens(config, "login"))
	config.SessionKey = "another key"
	require.False(t, opens(config, "session"))
}

func TestAPrefixMeansWhatItMeansToTheAPIServer(t *testing.T) {
	claims := map[string]json.RawMessage{"email": []byte(`"a@b"`), "sub": []byte(`"7"`)}
	for given, want := range map[Claims]string{
		{Username: "email"}:                          "a@b",
		{Username: "email", UsernamePrefix: "-"}:     "a@b",
		{Username: "email", UsernamePrefix: "oidc:"}: "oidc:a@b",
		{Username: "sub"}:                            "https://login.example#7",
		{Username: "sub", UsernamePrefix: "-"}:       "7",
	} {
		person, err := given.person("https://login.example", claims)
		require.NoError(t, err)
		require.Equal(t, want, person.Name)
	}
}
