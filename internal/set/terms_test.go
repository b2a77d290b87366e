package set

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/proposal"
	"github.com/belay/belay/release"
)

func TestWhatNeedsAnApprovalAndWhose(t *testing.T) {
	ci, lead := run.Person{Name: "ci"}, run.Person{Name: "lead"}
	same := proposal.Subject{File: "f", Input: "i"}
	otherFile, otherInput := proposal.Subject{File: "g", Input: "i"}, proposal.Subject{File: "f", Input: "j"}
	stored := func(answer release.Action) *proposal.Proposal {
		p := &proposal.Proposal{Subject: same, Authors: []run.Person{ci}}
		p.Options.RequireApproval = true
		if answer != "" {
			p.Answer = &release.Decision{Action: answer}
		}
		return p
	}
	open, approved, aborted := stored(""), stored(release.ActionApprove), stored(release.ActionAbort)
	supersede, rerun := release.SetOptions{Supersede: true}, release.SetOptions{Hooks: release.RerunHooks}
	const goes, asks, isApproved, isAborted = "goes", "asks", "approved", "aborted"
	for name, c := range map[string]struct {
		asking
		want    string
		authors []run.Person
	}{
		"nothing stored":           {asking{subject: same}, goes, []run.Person{lead}},
		"nothing, for an approver": {asking{subject: same, isApproving: true}, asks, []run.Person{lead}},
		"a held run that asks":     {asking{subject: same, heldRunAsks: true}, asks, []run.Person{lead}},
		"open":                     {asking{subject: same, stored: open}, asks, []run.Person{ci}},
		"open, for another file":   {asking{subject: otherFile, stored: open}, asks, []run.Person{lead}},
		"open, with a flag more": {
			asking{subject: same, stored: open, options: rerun}, asks, []run.Person{ci, lead},
		},
		"open, and superseded": {
			asking{subject: same, stored: open, options: supersede}, goes, []run.Person{lead},
		},
		"approved":                  {asking{subject: same, stored: approved}, isApproved, []run.Person{ci}},
		"approved for another file": {asking{subject: otherFile, stored: approved}, asks, []run.Person{lead}},
		"approved for other values": {asking{subject: otherInput, stored: approved}, asks, []run.Person{ci}},
		"aborted, with new options": {asking{subject: otherFile, stored: aborted}, isAborted, []run.Person{lead}},
		"aborted for another input": {asking{subject: otherInput, stored: aborted}, goes, []run.Person{lead}},
		"aborted, and asked for":    {asking{subject: same, stored: aborted, redeploy: true}, goes, []run.Person{lead}},
	} {
		c.caller = lead
		terms, got := c.terms(), goes
		switch {
		case terms.isAborted:
			got = isAborted
		case terms.approval != nil:
			got = isApproved
		case terms.options.RequireApproval:
			got = asks
		}
		assert.Equal(t, c.want, got, name)
		assert.Equal(t, c.authors, terms.authors, name)
	}

	approved.Options.Supersede = true
	assert.True(t, asking{subject: same, stored: approved}.terms().options.Supersede)
	same.OpenRun = "begun since"
	assert.False(t, asking{subject: same, stored: approved}.terms().options.Supersede)
}
