package kube

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCredentialsOfFormatOneConnect(t *testing.T) {
	kubeconfig := `{current-context: belay, clusters: [{name: belay, cluster: {server: "https://127.0.0.1:1"}}],
  contexts: [{name: belay, context: {cluster: belay, user: belay}}], users: [{name: belay, user: {token: abc}}]}`
	encoded := base64.StdEncoding.EncodeToString([]byte(kubeconfig))
	stored := `{"format": 1, "kubeconfig": "` + encoded + `", "burst": 100}`
	var credentials Credentials
	require.NoError(t, json.Unmarshal([]byte(stored), &credentials))
	cluster, err := credentials.ConnectOnBehalf()
	require.NoError(t, err)
	require.Equal(t, []string{"127.0.0.1:1", "abc"}, []string{cluster.Name(), cluster.Config.BearerToken})
}

func TestATransportHasItsCallersProxyAndNotTheProcesses(t *testing.T) {
	t.Setenv("HTTPS_PROXY", "http://of.the.process")
	for want, env := range map[string][]string{
		"":             nil,
		"of.the.other": {"https_proxy=http://of.the.other"},
		"upper.case": {
			"https_proxy=http://lower.case", "HTTPS_PROXY=http://upper.case", "NO_PROXY=elsewhere.invalid",
		},
	} {
		request, err := http.NewRequest(http.MethodGet, "https://hooks.invalid", nil)
		require.NoError(t, err)
		proxy, err := (&Credentials{Env: env}).Transport().Proxy(request)
		require.NoError(t, err)
		var got string
		if proxy != nil {
			got = proxy.Host
		}
		require.Equal(t, want, got)
	}
}

func TestTokensAreSharedOnlyWithTheSameLogin(t *testing.T) {
	login := func(subject, issuer string) oidcSettings {
		claims := base64.RawURLEncoding.EncodeToString([]byte(`{"sub": "` + subject + `"}`))
		return oidcSettings{"idp-issuer-url": issuer, idTokenKey: "e30." + claims + ".x"}
	}
	require.True(t, login("ada", "a").isSameLogin(login("ada", "a")))
	require.False(t, login("ada", "a").isSameLogin(login("bob", "a")))
	require.False(t, login("ada", "a").isSameLogin(login("ada", "b")))
}
