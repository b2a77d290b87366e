package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/console/login"
	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

//go:embed pages
var pageFiles embed.FS

// pages has a template for each file, with the layout and the parts that all share.
var pages = sync.OnceValue(func() map[string]*template.Template {
	shared := template.Must(template.New("").Funcs(helpers).ParseFS(pageFiles, "pages/shared/*.html"))
	all := map[string]*template.Template{}
	files, _ := fs.Glob(pageFiles, "pages/*.html") // the pattern is valid
	for _, file := range files {
		name := strings.TrimSuffix(path.Base(file), ".html")
		all[name] = template.Must(template.Must(shared.Clone()).ParseFS(pageFiles, file))
	}
	return all
})

var helpers = template.FuncMap{
	"ago":           func(t time.Time) string { return ago(time.Since(t)) },
	"iso":           func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
	"clock":         clock,
	"took":          took,
	"badge":         badgeOf,
	"revisionBadge": revisionBadge,
	"lower":         func(state release.StepState) string { return strings.ToLower(string(state)) },
	"diffLines":     diffLines,
	"changeTitle":   words.ChangeTitle,
	"describe":      describe,
	"advice":        adviceOf,
	"sentence":      sentence,
	"idleKeys":      words.IdleKeys,
	"logs":          logsOf,
	"inputName":     fleet.InputName,
	"count":         text.Count,
	"list":          text.List[string],
	"isWeb":         text.IsHTTPURL,
}

// frame is what the layout needs.
type frame struct {
	// Kind is the name of the page's template.
	Kind, Title string
	Person      login.Person
	// IsInside is set for a visitor who has been let in.
	IsInside bool
	// Page is what the page's own template takes.
	Page any
}

func (v *visit) render(code int, page, title string, data any) {
	writePage(v.w, v.r, code, frame{Kind: page, Title: title, Person: v.person, IsInside: true, Page: data})
}

type noticePage struct {
	login.Notice
	Typed typed
}

// ShowNotice implements login.Pages.
func (c *Console) ShowNotice(w http.ResponseWriter, r *http.Request, code int, notice login.Notice) {
	page := noticePage{notice, typed{Reason: r.PostFormValue("reason"), Values: r.PostFormValue("values")}}
	writePage(w, r, code, frame{Kind: "notice", Title: notice.Title, Page: page})
}

// writePage answers the script's requests with nothing, for as long as the page is the same.
func writePage(w http.ResponseWriter, r *http.Request, code int, content frame) {
	var written bytes.Buffer
	if err := pages()[content.Kind].ExecuteTemplate(&written, "layout", content); err != nil {
		logs.Dropped(r.Context(), "rendering the page "+content.Kind, err)
		http.Error(w, "the page cannot be rendered: "+err.Error(), http.StatusInternalServerError)
		return
	}
	version := fmt.Sprintf(`"%.12x"`, sha256.Sum256(written.Bytes()))
	w.Header().Set("ETag", version)
	if code == http.StatusOK && r.Header.Get("If-None-Match") == version {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(code)
	_, _ = written.WriteTo(w) // the visitor may have gone
}

// clock is in UTC, so that everyone in an incident reads the same time.
func clock(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

func ago(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Minute:
		return "just now"
	case d < time.Hour:
		return fmt.Sprintf("%d min ago", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%d h ago", d/time.Hour)
	default:
		return fmt.Sprintf("%d days ago", d/day)
	}
}

// took is how long a step has been at work. It is empty for one that has not begun.
func took(step release.Step) string {
	end := step.EndedAt
	if step.State == release.StepRunning || step.State == release.StepRetrying {
		end = time.Now()
	}
	switch d := end.Sub(step.StartedAt) - time.Duration(step.Idle); {
	case step.StartedAt.IsZero() || d < 0 || step.State == release.StepPending:
		return ""
	case d < 10*time.Second:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d < 2*time.Minute:
		return fmt.Sprintf("%.0f s", d.Seconds())
	default:
		return fmt.Sprintf("%.0f min", d.Minutes())
	}
}

type diffLine struct{ Class, Text string }

func diffLines(diff string) (lines []diffLine) {
	classes := map[byte]string{'+': "added", '-': "removed", '@': "hunk"}
	for line := range strings.Lines(text.Clean(diff)) {
		lines = append(lines, diffLine{classes[line[0]], strings.TrimSuffix(line, "\n")})
	}
	return lines
}
