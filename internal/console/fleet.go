package console

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

const (
	// mostNamed is the size up to which a wave shows its members' names. A larger one has a tile for each.
	mostNamed  = 24
	mostCauses = 10
)

type fleetPage struct {
	At place
	release.FleetStatus
	Counts string
	// Groups are the causes, with what can be decided for each.
	Groups   []causeGroup
	ByWave   []wave
	Decision decisionPanel
	Temporal temporalLink
}

type causeGroup struct {
	At place
	release.FleetCause
	Seen string
	// Example is a member whose page has the evidence, if the console shows any.
	Example member
	Choices []choice
}

type wave struct {
	Title, Counts string
	IsCurrent     bool
	ShowsNames    bool
	Members       []member
}

type member struct {
	Name, Tone string
	// State and Detail say how it stands, and URL is its page, if the console shows its cluster.
	State, Detail, URL string
}

var tones = map[fleet.Group]string{
	fleet.GroupSucceeded: "good", fleet.GroupRunning: "busy", fleet.GroupHeld: "bad", fleet.GroupUnreachable: "warn",
}

func (v *visit) memberOf(status release.FleetStatus, m release.Member) member {
	group := fleet.GroupOf(m)
	shown := member{Name: m.Name, Tone: cmp.Or(tones[group], "idle"), State: string(group)}
	if m.Revision == 0 {
		return shown
	}
	shown.Detail = fmt.Sprintf("%s, revision %d", cmp.Or(m.Chart, "no chart yet"), m.Revision)
	if m.Shortfall != "" {
		shown.Detail += "; " + m.Shortfall
		shown.Tone = "warn"
	}
	at := place{Context: v.Context, Kind: run.ReleasePages, Namespace: m.Namespace, Name: status.Release}
	if status.Home.TaskQueue != "" || m.Context != status.Home.Context {
		at.Context = m.Context
	}
	isShown := func(c *Cluster) bool { return c.name == m.Context && m.Context != "" }
	if status.Home.TaskQueue == "" && m.Context == status.Home.Context || slices.ContainsFunc(v.Clusters, isShown) {
		shown.URL = at.URL("")
	}
	return shown
}

func showFleet(v *visit) error { return v.renderFleet(http.StatusOK, form{}, nil) }

// fleetStatus makes sure that the fleet is the one which the visitor was allowed to see.
func (v *visit) fleetStatus() (release.FleetStatus, error) {
	status, err := v.fleets().Status(v.ctx, v.Name)
	if err == nil && run.PageNamespace(status.Home) != v.Namespace {
		return release.FleetStatus{}, starter.ErrNoFleet
	}
	return status, err
}

func (v *visit) renderFleet(code int, sent form, refusal *problem) error {
	status, err := v.fleetStatus()
	if err != nil {
		return err
	}
	page := fleetPage{
		At:          v.place,
		FleetStatus: status,
		Counts:      fleet.Counts(status.Members),
		ByWave:      v.wavesOf(status),
		Temporal:    v.temporalLink(status.WorkflowID),
	}
	panel := decisionPanel{At: v.place, Refusal: refusal}
	panel.Seen = fleetAsSeen(status, "")
	panel.Reason = sent.Reason
	actions := fleet.Choices(status)
	var fitting release.Action
	if status.Gate != nil {
		panel.Hold = status.Gate.ID
		fitting = release.ActionApprove
	}
	page.Decision, err = v.offer(panel, fleetChoices, actions, fitting)
	if err != nil {
		return err
	}
	if !status.Phase.Ended() {
		page.Groups, err = v.causeGroups(status)
	}
	if err != nil {
		return err
	}
	v.render(code, "fleet", v.Name+": "+badgeOf(status.Phase, status.OwnerLost).Text, page)
	return nil
}

func (v *visit) causeGroups(status release.FleetStatus) (groups []causeGroup, _ error) {
	allowed, err := v.allowed([]release.Action{
		release.ActionApprove, release.ActionRetry, release.ActionFix, release.ActionSkip, release.ActionAbort,
	})
	byName := map[string]release.Member{}
	for _, m := range status.Members {
		byName[m.Name] = m
	}
	for _, cause := range status.Causes[:min(len(status.Causes), mostCauses)] {
		group := causeGroup{At: v.place, FleetCause: cause, Seen: fleetAsSeen(status, cause.ID)}
		var members []release.Member
		for _, name := range cause.Members {
			members = append(members, byName[name])
			if group.Example.URL == "" {
				group.Example = v.memberOf(status, byName[name])
			}
		}
		actions := slices.DeleteFunc(fleet.CauseChoices(members),
			func(action release.Action) bool { return !slices.Contains(allowed, action) })
		group.Choices = choicesOf(fleetChoices, actions, "")
		for i, one := range group.Choices {
			group.Choices[i].Label = cmp.Or(causeLabels[one.Action], one.Label)
		}
		groups = append(groups, group)
	}
	return groups, err
}

// wavesOf ends with the members that no wave has.
func (v *visit) wavesOf(status release.FleetStatus) (waves []wave) {
	byWave := map[int][]release.Member{}
	for _, m := range status.Members {
		byWave[m.Wave] = append(byWave[m.Wave], m)
	}
	for n := 1; n <= status.Waves+1; n++ {
		members := byWave[n%(status.Waves+1)]
		one := wave{
			Title:      fmt.Sprint("Wave ", n),
			Counts:     fleet.Counts(members),
			IsCurrent:  n == status.Wave && !status.Phase.Ended(),
			ShowsNames: len(members) <= mostNamed,
		}
		if n > status.Waves {
			one.Title = "In no wave"
		}
		for _, m := range members {
			one.Members = append(one.Members, v.memberOf(status, m))
		}
		if len(members) > 0 {
			waves = append(waves, one)
		}
	}
	return waves
}

func openFleetInTemporal(v *visit) error {
	return v.openInTemporal(func() (string, error) { return v.fleets().UI(v.ctx, v.Name) })
}
