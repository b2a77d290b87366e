package login

import (
	"encoding/json"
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
		require.Equal(t, want, localPath(&url.URL{Path: path}))
	}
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
