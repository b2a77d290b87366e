package console

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

func TestValuesAreYAMLOrLinesOfKeyAndValue(t *testing.T) {
	tagged := release.Values{"image": map[string]any{"tag": "v2"}}
	for typed, want := range map[string]release.Values{
		"image.tag=v2":                   tagged,
		"\r\n  image.tag=v2 \r\n\r\n":    tagged,
		"image:\r\n  tag: v2\r\n":        tagged,
		`{"image": {"tag": "v2"}}`:       tagged,
		"# was tag=v1\nimage: {tag: v2}": tagged,
		"image.tag=v2\n# why":            tagged,
		"a = 1\n# why\nimage.tag = v2 ":  {"a": int64(1), "image": map[string]any{"tag": "v2"}},
		"args: --level=debug":            {"args": "--level=debug"},
		"url=http://a/?b=c\non=true":     {"url": "http://a/?b=c", "on": true},
	} {
		values, err := parseValues(typed)
		require.NoError(t, err, typed)
		require.Equal(t, want, values, typed)
	}
	for _, typed := range []string{
		"", "# nothing", "image.tag: v2", "- a", "a: [", "tag", "a=1\nb", "a=1\nb c=2", "a=1\n=2",
		"a[65535]=1", `a[6\5535]=1`,
	} {
		_, err := parseValues(typed)
		require.Equal(t, http.StatusUnprocessableEntity, problemOf(err).Code, typed)
	}
}

func TestAPlotHasItsLimitInSightAndMarksWhatFailed(t *testing.T) {
	start := time.Unix(0, 0)
	series := release.CheckSeries{Name: "errors", Max: new(2.0)}
	require.Empty(t, plotOf(series).Line)
	for i, value := range []float64{0, 4, 1} {
		at := start.Add(time.Duration(i) * time.Minute)
		series.Points = append(series.Points, release.CheckPoint{At: at, Value: value})
	}
	require.Equal(t, plot{
		Name:    "errors",
		Line:    "6,74 150,6 294,57 ",
		Limits:  []float64{40},
		Marks:   []mark{{150, 6, true}, {294, 57, false}},
		Summary: "Last 1, and from 0 to 4. It must be at most 2.",
	}, plotOf(series))
}

func TestAnAddressCannotBeBrokenOutOf(t *testing.T) {
	at := place{Context: "a&b=#c", Kind: "releases", Namespace: "prod", Name: "x?y"}
	require.Equal(t, "/releases/prod/x%3Fy/diff?context=a%26b%3D%23c&to=2", at.URL("/diff", "from", "", "to", "2"))
}

func TestOneVisitorsRequestsLimitNoOthers(t *testing.T) {
	l := newLimits()
	allowed := 0
	for range 1000 {
		if l.allow("one", http.MethodPost) {
			allowed++
		}
	}
	require.InDelta(t, 50, allowed, 30)
	require.True(t, l.allow("one", http.MethodGet))
	require.True(t, l.allow("other", http.MethodPost))
}

func TestProtect(t *testing.T) {
	for name, row := range map[string]struct {
		method, url, site string
		code              int
	}{
		"its own form":            {"POST", "https://belay.example/", "same-origin", http.StatusOK},
		"a link from elsewhere":   {"GET", "https://belay.example/", "cross-site", http.StatusOK},
		"a form from elsewhere":   {"POST", "https://belay.example/", "cross-site", http.StatusForbidden},
		"a form from a neighbour": {"POST", "https://belay.example/", "same-site", http.StatusForbidden},
		"another host":            {"GET", "https://other.example/", "none", http.StatusForbidden},
	} {
		request := httptest.NewRequestWithContext(t.Context(), row.method, row.url, strings.NewReader(""))
		request.Header.Set("Sec-Fetch-Site", row.site)
		answer := httptest.NewRecorder()
		empty := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
		Protect("belay.example", empty).ServeHTTP(answer, request)
		require.Equal(t, row.code, answer.Code, name)
		require.Contains(t, answer.Header().Get("Content-Security-Policy"), "default-src 'none'", name)
	}
}

func TestOnlyAReleaseThatIsThereAndWholeIsGreen(t *testing.T) {
	for want, status := range map[badge]release.Status{
		{"good", "Succeeded"}:         {Phase: release.Succeeded},
		{"warn", "Not ready"}:         {Phase: release.Succeeded, Late: []string{"Deployment/web"}},
		{"warn", "Partly deployed"}:   {Phase: release.Succeeded, LeftOut: []release.Omission{{}}},
		{"idle", "Uninstalled"}:       {Phase: release.Succeeded, Operation: release.Uninstall},
		{"bad", "Paused"}:             {Phase: release.Paused, Operation: release.Uninstall},
		{"bad", "Failed"}:             {Phase: release.Aborted, Cause: &release.Cause{Reason: "HelmFailed"}},
		{"bad", "Not ready now"}:      {Phase: release.Succeeded, Now: []release.Standing{{Object: "Deployment/web"}}},
		{"idle", "Rolled back"}:       {Phase: release.Aborted, Decisions: []release.Decision{{Action: "rollback"}}},
		{"bad", "Belay process died"}: {Phase: release.Running, OwnerLost: true},
	} {
		require.Equal(t, want, runBadge(status))
	}
}

func TestWhatNeedsAShellIsSetApart(t *testing.T) {
	for message, want := range map[string]advice{
		"create the Secret; then retry":                      {Plain: "create the Secret; then retry"},
		"it is owned by another; --take-ownership adopts it": {"it is owned by another", "--take-ownership adopts it"},
		"it was aborted; belay fleet retry continues it":     {"it was aborted", "belay fleet retry continues it"},
		"it has moved on; see belay status":                  {Plain: "it has moved on"},
		"the name a--b is taken by belay-policy":             {Plain: "the name a--b is taken by belay-policy"},
	} {
		require.Equal(t, want, adviceOf(message))
	}
}

func TestADraftIsItsOwnersAndKeepsWhatAFormDoesNotHave(t *testing.T) {
	d, here := newDrafts(), place{Kind: "releases", Namespace: "prod", Name: "shop"}
	first := d.keep("ann", here, url.Values{"values": {"a=1\r\nb=2"}, "reason": {"why"}})
	d.keep("ann", here, url.Values{"reason": {"because"}})
	require.Equal(t, typed{Reason: "because", Values: "a=1\nb=2"}, d.find("ann", here, "").typed)
	require.Equal(t, "why", d.find("ann", here, first.ID).Reason)
	require.Zero(t, d.find("bob", here, first.ID))
	require.Zero(t, d.find("ann", here.releaseAt("prod", "other"), first.ID))
	for range 10 * mostDrafts {
		d.keep("bob", here, url.Values{"reason": {"flood"}})
	}
	require.Equal(t, first.ID, d.find("ann", here, first.ID).ID)
	for range 10 * mostDrafts {
		d.keep("ann", here.releaseAt("prod", "other"), url.Values{"reason": {"elsewhere"}})
	}
	require.Equal(t, "a=1\nb=2", d.find("ann", here, "").Values)
}

func TestOnlyWhatWasShownIsConfirmed(t *testing.T) {
	shown := typed{Values: "a=1"}
	fix := form{Key: "fix", IsConfirmed: true}
	fix.Previewed = fix.preview(shown)
	require.True(t, fix.confirms(typed{Values: "a=1", Reason: "added afterwards"}))
	require.False(t, fix.confirms(typed{Values: "a=2"}))
	require.False(t, fix.confirms(typed{Values: "a=1", Hooks: release.RerunHooks}))
	require.False(t, form{Key: "rollback", To: 1, Previewed: "2 false", IsConfirmed: true}.confirms(typed{}))
	require.False(t, form{Key: "skip"}.confirms(typed{}))
}

func TestALogShowsItsEndAndSaysWhatIsFolded(t *testing.T) {
	shown := logOf(release.Log{Text: strings.Repeat("noise\n", 30) + "FATAL\n"})
	require.Equal(t, 31-linesInView, shown.FoldedLines)
	require.True(t, strings.HasSuffix(shown.Tail, "FATAL"))
}
