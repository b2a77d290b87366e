package e2e

import (
	"context"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"github.com/zitadel/oidc/v3/example/server/storage"
	"github.com/zitadel/oidc/v3/pkg/op"

	"github.com/belay/belay/release"
)

// realProvider is an OpenID provider built from Zitadel's certified library, with the users of its example. It checks
// the client's secret and PKCE, and keeps a person's email address out of the ID token, as the standard allows.
func (w world) realProvider(client, secret, callback string) (issuer string) {
	server := httptest.NewUnstartedServer(nil)
	issuer = "http://" + hostOf(server) + "/"
	clients := map[string]*storage.Client{client: storage.WebClient(client, secret, callback)}
	users := storage.NewStorageWithClients(storage.NewUserStore(issuer), clients)
	provider, err := op.NewProvider(&op.Config{CryptoKey: [32]byte{1}, CodeMethodS256: true}, users,
		op.StaticIssuer(issuer), op.WithAllowInsecure())
	require.NoError(w.t, err)
	mux := http.NewServeMux()
	mux.Handle("/", provider)
	mux.HandleFunc("GET /login/username", func(page http.ResponseWriter, r *http.Request) {
		id := r.FormValue("authRequestID")
		if r.FormValue("password") == "" {
			fmt.Fprintf(page, `<html><form><input type=hidden name=authRequestID value="%s"><input name=password>`+
				"<button>Log in</button></form>", html.EscapeString(id))
		} else if users.CheckUsernamePassword("test-user2", r.FormValue("password"), id) == nil {
			ctx := op.ContextWithIssuer(r.Context(), issuer)
			http.Redirect(page, r, op.AuthCallbackURL(provider)(ctx, id), http.StatusFound)
		}
	})
	server.Config.Handler = mux
	server.Start()
	w.t.Cleanup(server.Close)
	return issuer
}

// behindTLS is a reverse proxy with the limit on a response's headers that nginx has by default.
func (c teamConsole) behindTLS() string {
	const mostHeaderBytes = 4 << 10
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: c.address})
	proxy.Transport, proxy.ErrorLog = &http.Transport{MaxResponseHeaderBytes: mostHeaderBytes}, quiet
	server := httptest.NewUnstartedServer(proxy)
	server.Config.ErrorLog = quiet
	server.StartTLS()
	c.t.Cleanup(server.Close)
	return server.URL
}

func TestSigningInThroughATLSProxyAtARealProvider(t *testing.T) {
	w := newWorld(t)
	w.as(allRights)
	c := w.teamConsole("temporal.address=")
	w.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: approver},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: NS-approver},
  subjects: [{kind: User, name: test-user2@zitadel.ch}]}`)
	w.deploy(w.yaml(configMap("a")), "--require-approval").exits(3)
	const secret = "the-clients-own-secret"
	c.url = c.behindTLS()
	c.args = append(c.args, "--url="+c.url, "--oidc-client-id=belay", "--oidc-scopes=email,profile",
		"--oidc-issuer="+w.realProvider("belay", secret, c.url+"/callback"))

	wrong := c.pod.with("BELAY_OIDC_CLIENT_SECRET=another-clients-secret").belay(c.args...).says("Serving the console")
	b := w.browse(c.url + w.page())
	logIn := func(tab browser) {
		tab.enter("password", "verysecure")
		tab.click("Log in")
	}
	logIn(b)
	b.reads("wrong-secret", "invalid_client", "client ID and client secret")
	wrong.says("invalid_client").stop(syscall.SIGKILL)

	c.start(c.pod.elsewhere().with("BELAY_OIDC_CLIENT_SECRET=" + secret))
	b.click("Try again")
	b.shows("Log in")
	second := b
	var closeTab context.CancelFunc
	second.ctx, closeTab = chromedp.NewContext(b.ctx)
	defer closeTab()
	second.do(chromedp.Navigate(c.url + "/audit?release=shop"))
	logIn(second)
	second.shows("install: Started")
	logIn(b)
	b.click("Approve")
	w.until(func() bool { return w.status().Phase == release.Succeeded })
	require.Equal(t, "test-user2@zitadel.ch", w.status().Decisions[0].By)
}

// cookies is the header by which the browser is known to the console.
func (b browser) cookies() string {
	found, err := chromedp.Call(b.ctx, network.GetCookies, network.GetCookiesParams{})
	require.NoError(b.t, err)
	var pairs []string
	for _, cookie := range found.Cookies {
		pairs = append(pairs, cookie.Name+"="+cookie.Value)
	}
	return "Cookie: " + strings.Join(pairs, "; ")
}

func TestSigningOutEndsEveryCopyOfTheCookieAlsoAfterARestart(t *testing.T) {
	w := newWorld(t)
	c := w.teamConsole("temporal.address=")
	stop := c.start(c.pod.elsewhere())
	b := w.browse("about:blank")
	c.signIn(b, "viewer", "/")
	copied := b.cookies()
	codeOfCopy := func() int {
		code, _ := fetch(c.url+"/freezes", copied, "Sec-Fetch-Mode: cors")
		return code
	}
	require.Equal(t, http.StatusOK, codeOfCopy())
	b.click("Sign out")
	b.shows("You are signed out")
	require.Equal(t, http.StatusUnauthorized, codeOfCopy())
	stop()
	c.start(c.pod.elsewhere())
	require.Equal(t, http.StatusUnauthorized, codeOfCopy())

	c.pod.belay(append(c.args, "--sign-outs=another")...).exits(1, "must be allowed to create, get and update")
}

func TestTwoHundredGroupsSignInAndTypedTextOutlastsTheSignIn(t *testing.T) {
	w := newWorld(t)
	w.as(allRights)
	c := w.teamConsole("temporal.address=")
	c.grant("operator")
	w.deploy(w.imageChart(), "--set", "image=app:missing").exits(3)
	c.url = c.behindTLS()
	c.args = append(c.args, "--url="+c.url)
	stop := c.start(c.pod.elsewhere())
	groups := make([]string, 200)
	for i := range groups {
		groups[i] = uuid.NewString()
	}
	c.expect("operator", groups...)
	b := w.browse(c.url + w.page())
	b.click("Fix…")
	b.enter("values", "image=app:1")

	stop() // the next console does not know those groups, so the sign-in has ended as it does after its lifetime
	c.start(c.pod.elsewhere())
	b.click("Show the diff")
	b.reads("expired", "Your sign-in has expired", "what you have typed is kept")
	c.expect("operator", groups...)
	b.click("Sign in, and continue")
	b.click("Send this fix")
	b.reaches("Succeeded")
}
