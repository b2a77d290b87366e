package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/release"
)

const (
	// mostInRows is the size up to which a wave has a row for each member. In a larger one, those that stand alike
	// share a list.
	mostInRows = 24
	mostCauses = 10
)

type fleetPage struct {
	At place
	release.FleetStatus
	Counts string
	// Groups are the causes, with what can be decided for each.
	Groups   []causeGroup
	ByWave   []wave
	Timeline []day
	Decision panel
	Refusal  *problem
	Temporal temporalLink
}

type causeGroup struct {
	release.FleetCause
	Cause release.Cause
	// Example is a member whose page has the evidence, if the console shows any.
	Example member
	Open    []causeOffer
	Closed  []closedOffers
}

// causeOffer leads to a question.
type causeOffer struct {
	offer
	URL string
}

type wave struct {
	Title, Counts string
	IsCurrent     bool
	// It has either Members or Lists.
	Members []member
	Lists   []memberList
}

// memberList is members that stand alike.
type memberList struct {
	Tone, Title string
	IsOpen      bool
	Members     []member
}

type member struct {
	Name, Tone string
	// State and Detail say how it stands, and URL is its page, if the console shows its cluster.
	State, Detail, URL string
}

var tones = map[fleet.Group]string{
	fleet.GroupSucceeded: "good", fleet.GroupRunning: "busy", fleet.GroupHeld: "bad", fleet.GroupUnreachable: "warn",
}

// pageOf is the place of a member's own page. isShown is false if the console does not have its cluster.
func (f fleetSubject) pageOf(m release.Member) (at place, isShown bool) {
	home := f.status.Home
	at = f.releaseAt(m.Namespace, f.status.Release)
	if home.TaskQueue == "" && m.Context == home.Context {
		return at, true
	}
	at.Context = m.Context
	return at, slices.ContainsFunc(f.Clusters, func(c *Cluster) bool { return c.name == m.Context && m.Context != "" })
}

func (f fleetSubject) memberOf(m release.Member) member {
	group := fleet.GroupOf(m)
	shown := member{Name: m.Name, Tone: cmp.Or(tones[group], "idle"), State: string(group)}
	if m.Revision == 0 {
		return shown
	}
	shown.Detail = "live: " + cmp.Or(m.Live, "nothing")
	if group == fleet.GroupLeftOut && m.HasInput {
		shown.Tone, shown.State = "warn", "left out, and still has this file"
	}
	if m.Shortfall != "" {
		shown.Tone, shown.Detail = "warn", shown.Detail+"; "+m.Shortfall
	}
	if at, isShown := f.pageOf(m); isShown {
		shown.URL = at.URL("")
	}
	return shown
}

func showFleet(v *visit) error {
	f, err := v.readFleetStatus()
	if err != nil {
		return err
	}
	f.form.Cause = ""
	offers, err := f.offers()
	if err != nil {
		return err
	}
	page := fleetPage{
		At:          v.place,
		FleetStatus: f.status,
		Counts:      fleet.Counts(f.status.Members),
		ByWave:      f.waves(),
		Timeline:    byDay(fleetEntries(f.status)),
		Decision:    v.panelOf(f.seen(""), offers),
		Refusal:     v.draft.Refusal,
		Temporal:    v.temporalLink(f.status.WorkflowID),
	}
	if page.Groups, err = f.causeGroups(); err != nil {
		return err
	}
	v.render(codeFor(page.Refusal), "fleet", v.Name+": "+badgeOf(page.Phase, page.OwnerLost).Text, page)
	return nil
}

func (f fleetSubject) causeGroups() (groups []causeGroup, _ error) {
	if f.status.Phase.Ended() {
		return nil, nil
	}
	var all []offer
	var ends []int
	causes := f.status.Causes[:min(len(f.status.Causes), mostCauses)]
	for _, cause := range causes {
		all = append(all, f.offersFor(cause.ID)...)
		ends = append(ends, len(all))
	}
	all, err := f.permitted(all, f.place) // together, so that each verb is asked about once
	if err != nil {
		return nil, err
	}
	from := 0
	for i, cause := range causes {
		group := causeGroup{FleetCause: cause, Cause: release.Cause{Object: cause.Object, Message: cause.Message}}
		for _, m := range f.narrowed(cause.ID).Members {
			if group.Example.URL == "" {
				group.Example = f.memberOf(m)
			}
		}
		open, closed := sortOffers(all[from:ends[i]])
		for _, one := range open {
			asked := f.seen(cause.ID)
			asked.Key = one.Key
			group.Open = append(group.Open, causeOffer{one, asked.questionURL(f.place, "")})
		}
		group.Closed, from = closed, ends[i]
		groups = append(groups, group)
	}
	return groups, nil
}

// waves ends with the members that no wave has.
func (f fleetSubject) waves() (waves []wave) {
	status := f.status
	byWave := map[int][]release.Member{}
	for _, m := range status.Members {
		byWave[m.Wave] = append(byWave[m.Wave], m)
	}
	for n := 1; n <= status.Waves+1; n++ {
		members := byWave[n%(status.Waves+1)]
		one := wave{Title: fmt.Sprint("Wave ", n), Counts: fleet.Counts(members)}
		one.IsCurrent = n == status.Wave && !status.Phase.Ended()
		if n > status.Waves {
			one.Title = "In no wave"
		}
		for _, m := range members {
			one.Members = append(one.Members, f.memberOf(m))
		}
		if len(members) > mostInRows {
			one.Members, one.Lists = nil, listsOf(one.Members)
		}
		if len(members) > 0 {
			waves = append(waves, one)
		}
	}
	return waves
}

func listsOf(members []member) (lists []memberList) {
	for _, m := range members {
		title := strings.TrimSuffix(m.State+" · "+m.Detail, " · ")
		at := slices.IndexFunc(lists, func(list memberList) bool { return list.Title == title })
		if at < 0 {
			isTroubled := m.Tone == "bad" || m.Tone == "warn"
			at, lists = len(lists), append(lists, memberList{Tone: m.Tone, Title: title, IsOpen: isTroubled})
		}
		lists[at].Members = append(lists[at].Members, m)
	}
	return lists
}
