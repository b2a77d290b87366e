package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	apimeta "k8s.io/apimachinery/pkg/api/meta"

	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// row is a release, a fleet or the plan of a set, in a list.
type row struct {
	place
	// Cluster is empty if there is only one.
	Cluster string
	Badge   badge
	Tags    []string
	// Version is its revision or its wave.
	Version, Chart, Why string
	// Since is when it was held, or else last changed.
	Since time.Time

	// needs is the verb that it takes to move it on, if it waits for a person. barred are those who may not approve.
	needs  Verb
	barred []string
	// within is the namespace whose viewers see a plan's row.
	within string
	// approval is that of the plan that has started its run, where that matters.
	approval *release.Decision
}

func (r row) namespace() string { return cmp.Or(r.within, r.Namespace) }

func (r row) matches(search string) bool {
	parts := append([]string{r.Name, r.Namespace, r.Cluster, r.Chart, r.Badge.Text, r.Why, r.Version}, r.Tags...)
	all := strings.ToLower(strings.Join(parts, " "))
	lacks := func(word string) bool { return !strings.Contains(all, word) }
	return !slices.ContainsFunc(strings.Fields(strings.ToLower(search)), lacks)
}

func verbToMoveOn(phase release.Phase, ownerLost bool) Verb {
	switch {
	case phase == release.AwaitingApproval:
		return Approve
	case phase == release.Paused, ownerLost:
		return Decide
	default:
		return ""
	}
}

func releaseRow(r release.Revision) row {
	one := row{
		place:   place{Kind: run.ReleasePages, Namespace: r.Namespace, Name: r.Release},
		Badge:   revisionBadge(r),
		Version: fmt.Sprint("revision ", r.Revision),
		Chart:   r.Chart,
		Since:   r.UpdatedAt,
		needs:   verbToMoveOn(r.Phase, r.OwnerLost),
		barred:  r.NotApprovableBy,
	}
	if r.Phase.Held() && len(r.Holds) > 0 {
		one.Since = r.Holds[len(r.Holds)-1].Since
	}
	if len(r.Freezes) > 0 {
		one.Tags = append(one.Tags, "frozen")
	}
	switch {
	case r.OwnerLost:
		one.Why = "It stopped before it had finished, because the Belay process that was running it has died."
	case r.Cause != nil:
		one.Why = describe(*r.Cause)
	}
	if r.ManagedBy != "" && r.Cause != nil && r.Cause.Reason == run.ReasonFrozen { // it continues by itself
		one.needs = ""
	}
	return one
}

// withResources marks the releases that have a BelayRelease, and adds a row for each BelayRelease that has none.
func withResources(rows []row, resources []v1alpha1.BelayRelease) []row {
	known := map[place]int{}
	for i, one := range rows {
		known[one.place] = i
	}
	for _, br := range resources {
		at := place{Kind: run.ReleasePages, Namespace: br.Namespace, Name: br.Name}
		i, isKnown := known[at]
		if !isKnown {
			i, rows = len(rows), append(rows, row{place: at, Version: "not installed", Badge: resourceBadge(br)})
		}
		one := &rows[i]
		one.Tags = append(one.Tags, "from Git")
		if apimeta.IsStatusConditionTrue(br.Status.Conditions, v1alpha1.Drifted) {
			one.Tags = append(one.Tags, "drifted")
		}
		stalled := apimeta.FindStatusCondition(br.Status.Conditions, v1alpha1.Stalled)
		if br.Status.Phase == v1alpha1.Refused && stalled != nil && one.needs == "" {
			one.Badge, one.needs = resourceBadge(br), Fix
			one.Why, one.Since = stalled.Message, stalled.LastTransitionTime.Time
		}
	}
	return rows
}

func fleetRow(f release.FleetRollout) row {
	return row{
		place:   place{Kind: run.FleetPages, Namespace: run.PageNamespace(f.Home), Name: f.Name},
		Badge:   badgeOf(f.Phase, f.OwnerLost),
		Tags:    []string{"fleet"},
		Version: fmt.Sprintf("wave %d of %d, %d of %d done", f.Wave, f.Waves, f.Done, f.Members),
		Chart:   f.Chart,
		Why:     adviceOf(f.Why).Plain,
		Since:   f.UpdatedAt,
		needs:   verbToMoveOn(f.Phase, f.OwnerLost),
		barred:  f.NotApprovableBy,
	}
}

// setRows has a row for each plan that has an open part among these.
func setRows(parts []release.ProposedRelease, needsSecondPerson bool) (rows []row) {
	names := map[string][]string{}
	for _, part := range parts {
		if part.Answer != nil {
			continue
		}
		if names[part.ID] = append(names[part.ID], part.Namespace+"/"+part.Release); len(names[part.ID]) == 1 {
			one := row{place: place{Kind: run.SetPages, Name: part.ID}, Tags: []string{"plan"}, Since: part.Since}
			one.Badge, one.needs, one.within, one.Why = answerBadge(nil), Approve, part.Namespace, part.Description
			if needsSecondPerson {
				one.barred = part.Authors
			}
			rows = append(rows, one)
		}
	}
	for i, one := range rows {
		rows[i].Version = text.Count(len(names[one.Name]), "release") + ": " + text.List(names[one.Name], 5)
	}
	return rows
}
