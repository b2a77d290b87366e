package console

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

// setSubject is the plan of a set, as far as the visitor may see it.
type setSubject struct {
	*visit
	// parts are in the plan's order. hidden counts the open ones that the visitor may not see.
	parts  []release.ProposedRelease
	hidden int
}

type setPage struct {
	At    place
	Badge badge
	// First has what all parts share.
	First  release.ProposedRelease
	Parts  []setPart
	Hidden int
	// Next says what an approval leads to, and Command is the one that then deploys.
	Next, Command string
	// Taken are the releases whose runs have been started with its approval.
	Taken    []row
	Timeline []day
	Decision panel
	Refusal  *problem
}

type setPart struct {
	release.ProposedRelease
	At     place
	Badge  badge
	Detail string
}

func readSet(v *visit) (subject, error) { return v.readProposals() }

func (v *visit) readProposals() (setSubject, error) {
	s := setSubject{visit: v}
	all, err := inEachNamespace(v.ctx, v.cluster, (*starter.Client).Proposals)
	all = slices.DeleteFunc(all, func(part release.ProposedRelease) bool { return part.ID != v.Name })
	if len(all) == 0 && err != nil {
		return s, problem{http.StatusBadGateway, "The plan could not be read", v.unread("The plans", err)}
	}
	s.hidden = v.unlisted(all, err != nil)
	for _, part := range all {
		maySee, err := v.may(Get, part.Namespace, part.Release)
		switch {
		case err != nil:
			return s, err
		case maySee:
			s.parts = append(s.parts, part)
		case part.Answer == nil:
			s.hidden++
		}
	}
	slices.SortStableFunc(s.parts, func(a, b release.ProposedRelease) int {
		return slices.Index(a.With, a.Namespace+"/"+a.Release) - slices.Index(b.With, b.Namespace+"/"+b.Release)
	})
	return s, nil
}

// unlisted counts the releases of a plan that may still be waiting where the console has not looked. Any other that has
// no part has been started.
func (v *visit) unlisted(parts []release.ProposedRelease, hasListFailed bool) (count int) {
	if len(parts) == 0 {
		return 0
	}
	for _, key := range parts[0].With {
		namespace, name, _ := strings.Cut(key, "/")
		isIt := func(part release.ProposedRelease) bool { return part.Namespace == namespace && part.Release == name }
		isOutside := len(v.cluster.Only) > 0 && !slices.Contains(v.cluster.Only, namespace)
		if (hasListFailed || isOutside) && !slices.ContainsFunc(parts, isIt) {
			count++
		}
	}
	return count
}

func (s setSubject) open() []release.ProposedRelease {
	isAnswered := func(part release.ProposedRelease) bool { return part.Answer != nil }
	return slices.DeleteFunc(slices.Clone(s.parts), isAnswered)
}

func (s setSubject) offers() ([]offer, error) {
	var releases []release.SetRelease
	var authors []string
	var places []place
	for _, part := range s.open() {
		releases, authors = append(releases, part.SetRelease), append(authors, part.Authors...)
		places = append(places, s.releaseAt(part.Namespace, part.Release))
	}
	if len(releases) == 0 {
		return nil, nil
	}
	offers := offersOf(words.SetChoices(releases))
	for i := range offers {
		if s.hidden > 0 {
			offers[i].withhold("The plan also has releases that you may not see.")
		}
	}
	if client, err := s.cluster.own.releases(); err == nil && s.isAmong(authors) {
		needsSecond, err := client.NeedsSecondPerson(s.ctx)
		if logs.Dropped(s.ctx, "reading the cluster's policy", err); needsSecond { // an approval reads it again
			s.withholdApprovals(offers, authors)
		}
	}
	return s.permitted(offers, places...)
}

// checkSeen has little to check, since a plan that changes gets another ID.
func (s setSubject) checkSeen() error {
	switch {
	case len(s.open()) > 0:
		return nil
	case len(s.parts) > 0:
		return staleBecause(*s.parts[0].Answer)
	default:
		return errStale
	}
}

// recordStale has no record to add to, since a plan has no journal.
func (setSubject) recordStale() {}

func (s setSubject) explain(q *question) { q.Title = q.Offer.Label + ": the plan " + s.Name }

// send writes as the deploying account of each namespace that keeps a part. It first makes sure that all of them can,
// so that a plan is not answered by halves.
func (s setSubject) send(chosen offer) error {
	var homes []string
	var clients []*starter.Client
	for _, part := range s.open() {
		if slices.Contains(homes, part.KeptIn) {
			continue
		}
		client, err := s.releasesIn(part.KeptIn)
		if err != nil {
			return err
		}
		if _, err := client.Proposals(s.ctx, part.KeptIn); apierrors.IsForbidden(err) {
			return problem{http.StatusForbidden, nothingChanged, fmt.Sprintf("The plan of %s is kept in the namespace "+
				"%s, where the console has no account that may deploy.", part.Release, part.KeptIn)}
		}
		homes, clients = append(homes, part.KeptIn), append(clients, client)
	}
	answer := release.Answer{Reason: s.draft.Reason}
	for i, client := range clients {
		own := slices.DeleteFunc(s.open(), func(part release.ProposedRelease) bool { return part.KeptIn != homes[i] })
		if err := client.AnswerProposals(s.ctx, own, chosen.Action, answer); err != nil && i > 0 {
			return problem{
				http.StatusConflict,
				"The decision reached only a part of the plan",
				text.Line(err.Error(), 500),
			}
		} else if err != nil {
			return err
		}
	}
	return nil
}

func showSet(v *visit) error {
	s, err := v.readProposals()
	if err != nil {
		return err
	}
	offers, err := s.offers()
	if err != nil {
		return err
	}
	page := setPage{At: v.place, Hidden: s.hidden, Refusal: v.draft.Refusal}
	page.Badge, page.Decision = badge{"idle", "No longer open"}, v.panelOf(form{}, offers)
	if len(s.parts) > 0 {
		page.describe(s.parts)
	}
	if len(offers) == 0 || len(s.parts) < len(page.First.With) {
		if page.Taken, err = v.takenBy(v.Name); err != nil {
			return err
		}
	}
	if len(s.parts) == 0 && len(page.Taken) > 0 {
		page.Badge = badge{"good", "Approved"}
		page.Timeline = byDay([]entry{decisionEntry(*page.Taken[0].approval, "the plan")})
	}
	v.render(codeFor(page.Refusal), "set", "Plan "+v.Name+": "+page.Badge.Text, page)
	return nil
}

func (p *setPage) describe(parts []release.ProposedRelease) {
	p.First = parts[0]
	entries := []entry{{At: p.First.Since, Tone: "gate", Title: p.First.By + " proposed this plan"}}
	for _, part := range parts {
		shown := setPart{ProposedRelease: part, At: p.At.releaseAt(part.Namespace, part.Release)}
		shown.Badge, shown.Detail = answerBadge(part.Answer), words.SetDetail(part.SetRelease)
		p.Parts = append(p.Parts, shown)
		if p.Badge.Tone != "gate" && (part.Answer == nil || p.Badge.Tone != "good") {
			p.Badge = shown.Badge
		}
		if part.Answer == nil {
			continue
		}
		answer := decisionEntry(*part.Answer, "the plan")
		if !slices.ContainsFunc(entries, func(known entry) bool { return known.Title == answer.Title }) {
			entries = append(entries, answer)
		}
	}
	p.Timeline = byDay(entries)
	switch until := p.First.AttendedUntil; {
	case p.Badge.Tone == "idle":
	case until.After(time.Now()):
		p.Next = "The job that has made it waits until " + clock(until) + ", and deploys what is approved by then."
	default:
		p.Next = "No job is waiting for this plan. What is approved is deployed when its pipeline runs again."
		p.Command = p.First.Command
	}
}

func answerBadge(answer *release.Decision) badge {
	switch {
	case answer == nil:
		return badgeOf(release.AwaitingApproval, false)
	case answer.Action == release.ActionApprove:
		return badge{"good", "Approved"}
	default:
		return badge{"idle", "Rejected"}
	}
}

// takenBy lists the releases whose newest run has the approval of that plan.
func (v *visit) takenBy(id string) ([]row, error) {
	listed, err := inEachNamespace(kube.FromCache(v.ctx), v.cluster, (*starter.Client).List)
	logs.Dropped(v.ctx, "listing releases", err) // the overview reports that
	var rows []row
	for _, one := range listed {
		if at := slices.IndexFunc(one.Decisions, func(d release.Decision) bool { return d.Hold == id }); at >= 0 {
			taken := releaseRow(one)
			taken.Context, taken.approval = v.Context, &one.Decisions[at]
			rows = append(rows, taken)
		}
	}
	return visible(v, rows, row.namespace)
}
