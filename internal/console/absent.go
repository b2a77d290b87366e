package console

import (
	"context"
	"net/http"
	"time"

	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

// absentPage is that of a release which is not installed.
type absentPage struct {
	At       place
	Badge    badge
	Headline string
	// LeftOut is what its uninstall has left in the cluster, if that was decided here.
	LeftOut  []release.Omission
	Timeline []day
	surroundings
	Decision panel
	Refusal  *problem
}

func (v *visit) showAbsent(around surroundings) error {
	page := absentPage{At: v.place, Badge: badge{"idle", "Not installed"}, surroundings: around}
	page.Decision, page.Refusal = v.panelOf(form{}, nil), v.draft.Refusal
	page.Headline = "There is no such release. It has been uninstalled, or has never been installed."
	trail, err := v.trail()
	if err != nil {
		return err
	}
	entries := auditEntries(trail)
	if ended, isKnown := v.uninstalls.Get(v.place); isKnown {
		page.Badge.Text, page.Headline, page.LeftOut = "Uninstalled", words.Headline(ended), ended.LeftOut
		entries = releaseEntries(v.place, []release.Revision{rowWithEvidence(ended)}, trail)
	}
	page.Timeline = byDay(entries)
	code := codeFor(page.Refusal)
	switch {
	case around.Resource != nil:
		page.Badge, page.Headline = around.Resource.Badge, v.Name+" is not installed. Its BelayRelease says why."
	case len(entries) == 0:
		code = http.StatusNotFound
	}
	v.render(code, "absent", v.Name+": "+page.Badge.Text, page)
	return nil
}

// keepEnding follows an uninstall to its end, of which the cluster keeps nothing unless it has an audit trail.
func (r runSubject) keepEnding(uninstall *starter.Run) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.ctx), time.Hour)
	defer cancel()
	ended, err := uninstall.Wait(ctx)
	if logs.Dropped(ctx, "following an uninstall", err); err == nil && ended.Phase == release.Succeeded {
		r.uninstalls.Add(r.place, ended)
	}
}
