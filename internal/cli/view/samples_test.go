package view

import (
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/release"
)

// steps are those of an upgrade whose wait is in the given state.
func steps(wait release.StepState) []release.Step {
	return []release.Step{
		{ID: "claim", State: release.StepDone},
		{ID: "prepare", State: release.StepDone, Detail: "3 objects"},
		{ID: "pre-upgrade/migrate", State: release.StepDone, Detail: "migrate: complete", Runs: true},
		{ID: "pre-upgrade/seed", State: release.StepSkipped},
		{ID: "apply", State: release.StepDone, Detail: "2 changed"},
		{ID: "wait", State: wait, Detail: "Deployment/web"},
		{ID: "finish", State: release.StepPending},
	}
}

func crashLoop() *release.Cause {
	return &release.Cause{
		Reason:   "CrashLoopBackOff",
		Message:  `container "web" crashed with exit code 1`,
		Object:   "Deployment/web",
		Pod:      "Pod/web-1",
		Count:    3,
		Attempts: 5,
	}
}

func upgrade(phase release.Phase) release.Status {
	return release.Status{Release: "shop", Namespace: "prod", Revision: 7, Operation: release.Upgrade, Phase: phase}
}

func decisions() []release.Decision {
	return []release.Decision{
		{Action: release.ActionRetry, By: "ada", At: noon, Reason: "the database is back"},
		{Action: release.ActionSkip, By: "bob", At: noon, Claimed: true, Refused: "nothing is held"},
	}
}

func pausedRun() release.Status {
	status := upgrade(release.Paused)
	status.Steps = steps(release.StepHeld)
	status.Cause = crashLoop()
	status.OtherCauses = []release.Cause{{Object: "Service/web", Message: "conflict", Hint: "--force-conflicts"}}
	status.Serving = "2 pods of revision 6 still serve"
	status.Events = []release.Event{
		{Type: "Warning", Reason: "BackOff", Count: 4, Message: "Back-off restarting failed container"},
		{Type: "Normal", Reason: "Pulled", Count: 1, Message: "less telling than the warning"},
	}
	status.Logs = []release.Log{{Object: "Pod/web-1", Container: "web", Text: "starting\npanic: no database"}}
	status.Now = []release.Standing{{Object: "Deployment/web", Ready: true}, {Object: "Job/warm", Detail: "running"}}
	status.Decisions = decisions()
	status.Hold = &release.Hold{
		Since:     noon,
		Choices:   []release.Action{release.ActionRetry, release.ActionFix, release.ActionAbort},
		Suggested: release.ActionFix,
	}
	return status
}

func runAwaitingApproval() release.Status {
	status := upgrade(release.AwaitingApproval)
	status.Changes = upgradePlan().Changes
	status.Hold = &release.Hold{Choices: []release.Action{release.ActionApprove, release.ActionAbort}}
	return status
}

func runWithOmissions() release.Status {
	status := upgrade(release.Succeeded)
	status.Steps = steps(release.StepDone)
	status.Notes = "Visit the shop.\n"
	status.LeftOut = []release.Omission{
		{Step: "pre-upgrade/seed", Detail: "skipped"},
		{Step: "apply", Object: "Ingress/web", Detail: "not applied"},
	}
	return status
}

func runWithOwnerLost() release.Status {
	status := upgrade(release.Running)
	status.Steps = steps(release.StepRunning)
	status.OwnerLost = true
	return status
}

// hostileText clears the screen, sets the title, overwrites its line and reverses what follows.
const hostileText = "\x1b[2J\x1b]0;title\x07visible\r\u202e text"

func hostileRun() release.Status {
	status := upgrade(release.Retrying)
	status.Steps = []release.Step{{ID: "wait", State: release.StepRetrying, Detail: hostileText}}
	status.Cause = &release.Cause{Message: hostileText, Hint: hostileText}
	status.Events = []release.Event{{Type: "Warning", Reason: "Failed", Count: 1, Message: hostileText}}
	status.Logs = []release.Log{{Object: "Pod/web-1", Container: "web", Text: hostileText}}
	status.Decisions = []release.Decision{{Action: release.ActionRetry, By: hostileText, At: noon}}
	status.Notes = hostileText
	return status
}

func revisions() []release.Revision {
	line := func(revision int, phase release.Phase) release.Revision {
		return release.Revision{
			Release:   "shop",
			Namespace: "prod",
			Revision:  revision,
			Phase:     phase,
			Chart:     "shop-1.2.0",
			UpdatedAt: noon,
		}
	}
	deployed := line(5, release.Succeeded)
	deployed.HelmStatus = "deployed"
	deployed.Description = "Upgrade complete"
	deployed.Live = "5"
	paused := line(6, release.Paused)
	paused.Live = "5, 6"
	paused.HelmStatus = "failed"
	paused.Cause = crashLoop()
	paused.Decisions = decisions()
	lost := line(7, release.Running)
	lost.OwnerLost = true
	return []release.Revision{deployed, paused, lost}
}

func upgradePlan() release.Plan {
	return release.Plan{
		Release:   "shop",
		Revision:  7,
		Operation: release.Upgrade,
		Steps:     steps(release.StepPending),
		Unchanged: 4,
		Warnings:  []string{"the CRDs are left as they are"},
		Changes: []release.Change{
			{Object: "Deployment/web", Action: release.Update, Diff: "@@ -1,2 +1,2 @@\n spec:\n-  a: 1\n+  a: 2\n"},
			{Object: "PersistentVolumeClaim/cache", Action: release.Delete, NeedsApproval: true},
		},
	}
}

// pausedFleet has a member in each group that a fleet counts.
func pausedFleet() release.FleetStatus {
	offline := &release.Cause{Reason: "Unreachable", Message: "the API server cannot be reached"}
	const old, newer = "revision 6 (shop-1.0.0)", "revision 7 (shop-1.1.0)"
	return release.FleetStatus{
		Name:    "shops",
		Release: "shop",
		Phase:   release.Paused,
		Why:     "1 member is held",
		Wave:    2,
		Waves:   3,
		Input:   "sha256:0123456789abcdef0123",
		Members: []release.Member{
			{Name: "canary", Phase: release.Succeeded, Revision: 8, Wave: 1, Outcome: "rolled back"},
			{Name: "eu", Phase: release.Succeeded, Revision: 7, Outcome: "started", Shortfall: "Job/warm is late"},
			{Name: "uk", Phase: release.Succeeded, Revision: 7, Outcome: "has this input", Live: newer, HasInput: true},
			{
				Name: "us", Phase: release.Paused, Revision: 7, Wave: 2, Cause: crashLoop(), CanSkip: true,
				Live: old + " and parts of " + newer, HasInput: true, RollbackTo: old,
			},
			{Name: "ca", Phase: release.Retrying, Revision: 7, Wave: 2},
			{Name: "ship", Phase: release.Retrying, Wave: 2, Pending: true, Unreachable: true, Cause: offline},
			{Name: "asia", Phase: release.NotStarted, Wave: 3, Pending: true},
			{Name: "lab", Phase: release.Aborted, Revision: 7},
		},
		Causes: []release.FleetCause{
			{
				ID:        "a1",
				Object:    "Deployment/web",
				Message:   "crashed",
				Suggested: release.ActionFix,
				Members:   []string{"us"},
			},
		},
	}
}

// gatedFleet awaits approval for three members with two diffs.
func gatedFleet() release.FleetStatus {
	image := release.Change{Object: "Deployment/web", Action: release.Update, Diff: "-image: web:1\n+image: web:2\n"}
	return release.FleetStatus{
		Name: "shop", Phase: release.AwaitingApproval, Why: "wave 2 needs approval", Wave: 2, Waves: 3,
		Members: pausedFleet().Members[1:2],
		Gate:    &release.FleetGate{ID: "0a1b2c", Members: []string{"us", "ca", "ship"}},
		Diffs: []release.FleetDiff{
			{Members: []string{"us", "ca"}, Changes: []release.Change{image}},
			{Members: []string{"ship"}, Trouble: "no plan could be made: it is offline"},
		},
	}
}

func fleetRollouts() []release.FleetRollout {
	first := release.FleetRollout{
		Name: "shop", Home: release.FleetHome{Namespace: "rollouts"}, Number: 1, Input: "sha256:0123456789",
		Chart: "shop-1.0.0", Phase: release.Superseded, Why: "another file was applied", Wave: 1, Waves: 3,
		Members: 8, Done: 1, StartedBy: "ci",
	}
	second := first
	second.Number = 2
	second.Phase = release.Running
	second.OwnerLost = true
	second.Why = ""
	return []release.FleetRollout{first, second}
}

func fleetFix() release.FleetAnswer {
	return release.FleetAnswer{Cause: "a1", Answer: release.Answer{Values: release.Values{"replicas": 2}}}
}

// wordyRun has more evidence than a small terminal has room for.
func wordyRun() release.Status {
	status := pausedRun()
	status.Cause.Message += ", after it had said a good deal more than would fit in a line"
	status.Events = slices.Repeat(status.Events, 5)
	status.Logs[0].Text = strings.Repeat("starting\n", 40) + "panic: no database"
	status.Changed = drifts()[0].Differences[:1]
	return status
}

func fixedRun() release.Status {
	status := upgrade(release.Succeeded)
	status.StartedBy = "ci"
	status.StartedAt = noon
	status.UpdatedAt = noon.Add(time.Hour)
	status.Description = "the *winter* sale | <b>@all</b>"
	status.CIURL = "https://ci.example/jobs/7"
	status.Steps = []release.Step{
		{ID: "wait", State: release.StepDone, StartedAt: noon.Add(time.Second), EndedAt: status.UpdatedAt},
	}
	fix := release.Decision{Action: release.ActionFix, By: "on-call", At: noon.Add(30 * time.Minute), Set: "db.host"}
	status.Decisions = []release.Decision{fix}
	status.Holds = []release.PastHold{{
		Step: "wait", Since: noon.Add(time.Minute), Cause: *crashLoop(), Answer: &fix,
		Logs: []release.Log{{Object: "Pod/web-1", Container: "web", Text: "```\n# no heading"}},
	}}
	return status
}

func drifts() []release.Drift {
	return []release.Drift{
		{Release: "shop", Namespace: "prod", Revision: 7, Differences: []release.Difference{
			{
				Object: "Deployment/web", Field: ".spec.replicas", Action: release.Update, Before: "2", After: "5",
				By: "kubectl-edit", At: noon,
			},
			{Object: "ConfigMap/banner", Field: ".data.text", Action: release.Create, After: `"a | b"`, By: "k9s"},
			{Object: "Service/web", Action: release.Delete},
		}},
		{Release: "blog", Namespace: "prod", Revision: 1, Unread: []string{"Role/a: this account may not read it"}},
	}
}
