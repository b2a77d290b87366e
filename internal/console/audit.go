package console

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

const (
	// mostAuditRows keeps the page light. The export has all.
	mostAuditRows = 300
	defaultPeriod = 7 * 24 * time.Hour
)

// auditFilter is as the form has it. From and Until are days in UTC, and both are included.
type auditFilter struct{ Context, Namespace, Release, By, Action, From, Until string }

type auditPage struct {
	auditFilter
	Contexts, Actions []string
	// Entries are the newest of all that Match.
	Entries []auditRow
	Match   int
	Export  string
	Unread  string
	Refusal *problem
}

type auditRow struct {
	release.AuditEntry
	Page place
}

var auditActions = strings.Fields(
	"install upgrade rollback uninstall approve retry fix skip pause abort supersede freeze unfreeze correct-drift")

func (v *visit) auditFilter() auditFilter {
	get := func(name string) string { return strings.TrimSpace(v.r.Form.Get(name)) }
	f := auditFilter{v.Context, get("namespace"), get("release"), get("by"), get("action"), get("from"), get("until")}
	if !v.r.Form.Has("from") {
		f.From = time.Now().Add(-defaultPeriod).UTC().Format(time.DateOnly)
	}
	return f
}

// period is unbounded where the filter has no day.
func (f auditFilter) period() (from, before time.Time, _ error) {
	from, fromErr := time.Parse(time.DateOnly, cmp.Or(f.From, "0001-01-01"))
	until, untilErr := time.Parse(time.DateOnly, cmp.Or(f.Until, "9999-01-01"))
	if fromErr != nil || untilErr != nil {
		return from, before, problem{http.StatusBadRequest, "That is not a date", "Write a day as in 2026-12-31."}
	}
	return from, until.AddDate(0, 0, 1), nil
}

// audit reads with the console's own account, and leaves what the visitor may see. unread is why there may be more.
func (v *visit) audit(f auditFilter) (entries []release.AuditEntry, unread, _ error) {
	from, before, err := f.period()
	if err != nil {
		return nil, nil, err
	}
	if f.Release != "" && release.ValidateName(f.Release) != nil {
		return nil, nil, problem{http.StatusBadRequest, "No release can have that name", "Give its whole name."}
	}
	overlooks := func(namespace string) bool { // damage in another team's namespace must not stop an export
		maySee, err := v.may(Get, namespace, f.Release)
		return err == nil && !maySee || cmp.Or(f.Namespace, namespace) != namespace
	}
	entries, unread = inEachNamespace(v.ctx, v.cluster,
		func(client *starter.Client, ctx context.Context, scope string) ([]release.AuditEntry, error) {
			if scope == starter.AllNamespaces && len(validation.IsDNS1123Label(f.Namespace)) == 0 {
				scope = f.Namespace
			}
			return client.Audit(ctx, release.AuditQuery{
				Namespace: scope, Release: f.Release, Since: from, Overlooks: overlooks,
			})
		})
	entries = slices.DeleteFunc(entries, func(e release.AuditEntry) bool {
		return !e.At.Before(before) || cmp.Or(f.Namespace, e.Namespace) != e.Namespace ||
			cmp.Or(f.Action, e.Action) != e.Action || !strings.Contains(strings.ToLower(e.By), strings.ToLower(f.By))
	})
	slices.SortStableFunc(entries, func(a, b release.AuditEntry) int { return a.At.Compare(b.At) })
	if f.Namespace != "" && f.Release != "" { // a binding may name just that release
		if maySee, err := v.may(Get, f.Namespace, f.Release); maySee || err != nil {
			return entries, unread, err
		}
	}
	entries, err = visible(v, entries, func(e release.AuditEntry) string { return e.Namespace })
	return entries, unread, err
}

func showAudit(v *visit) error {
	f := v.auditFilter()
	page := auditPage{auditFilter: f, Actions: auditActions}
	for _, cluster := range v.Clusters {
		page.Contexts = append(page.Contexts, lines(v.contextOf(cluster))...)
	}
	entries, unread, err := v.audit(f)
	if err != nil {
		page.Refusal, entries = new(v.noted(err)), nil
	}
	if unread != nil {
		page.Unread = v.unread("The audit trail", unread)
	}
	page.Match = len(entries)
	for _, e := range slices.Backward(entries[max(0, len(entries)-mostAuditRows):]) {
		page.Entries = append(page.Entries, auditRow{e, v.releaseAt(e.Namespace, e.Release)})
	}
	query := maps.Clone(v.r.Form)
	query.Set("from", f.From)
	page.Export = "/audit.csv?" + query.Encode()
	v.render(codeFor(page.Refusal), "audit", "Audit trail", page)
	return nil
}

// exportAudit gives no file that lacks entries, since nothing in it could say so. A narrower filter may still work.
func exportAudit(v *visit) error {
	entries, unread, err := v.audit(v.auditFilter())
	if err != nil {
		return err
	}
	if unread != nil {
		return problem{http.StatusBadGateway, "The export would lack entries", v.unread("The audit trail", unread)}
	}
	v.w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	v.w.Header().Set("Content-Disposition", `attachment; filename="belay-audit.csv"`)
	logs.Dropped(v.ctx, "sending the audit trail", text.WriteCSV(v.w, words.AuditRecords(entries)))
	return nil
}
