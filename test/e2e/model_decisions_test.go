package e2e

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
)

// decision is one command of a model's sequence.
type decision struct {
	action string
	args   []string
	// changesHook is set for a fix that changes the migration.
	changesHook bool
}

func (m *model) randomDecision() decision {
	action := oneOf(m, "fix", "fix", "fix", "fix", "fix", "retry", "retry", "skip", "skip", "approve", "pause", "ends")
	d := decision{action: action}
	switch {
	case m.status.Phase.Moving() && m.chance(70):
		d.action = "pause"
	case m.status.Phase.Held() && strings.Contains(m.heldStep(), "/Job/") && m.chance(50):
		d.action = "fix" // the decision that can do a hook the most harm
	case d.action != "ends":
	case m.status.Hold == nil:
		d.action = "abort"
	default:
		d.action = oneOf(m, "abort", "rollback", "supersede")
	}
	option := func(percent int, args ...string) {
		if m.chance(percent) {
			d.args = append(d.args, args...)
		}
	}
	if d.action == "fix" {
		d.args = []string{"--set", "image=" + oneOf(m, "1", "2", "missing")}
		d.changesHook = m.chance(65)
		option(70, oneOf(m, "--keep-hooks", "--keep-hooks", "--rerun-hooks"))
	}
	if d.changesHook {
		m.tag++
		d.args = append(d.args, "--set", fmt.Sprintf("tag=t%d,hookImage=1", m.tag))
	}
	if d.action == "fix" || d.action == "retry" {
		option(15, "--force-conflicts")
		replaced := oneOf(m, "ConfigMap/settings", "Job/migrate", fmt.Sprint("Job/migrate-t", m.tag), "Job/typo")
		option(15, "--replace-object", replaced)
	}
	if d.action == "retry" && m.status.Cause != nil && m.status.Cause.Pod != "" {
		option(40, "--delete-pod", m.status.Cause.Pod)
	}
	if d.action != "pause" && d.action != "abort" {
		option(20, oneOf(m, "--timeout=11s", "--grace=2s", "--settle=100ms", "--max-attempts=1"))
	}
	return d
}

// consent is what a decision asks for in so many words, if it is carried out. It is the model's own reading of the
// promise.
func (m *model) consent(d decision) (again []string, kill bool) {
	var shown string
	if m.status.Hold != nil && strings.Contains(m.heldStep(), "/Job/") {
		shown = m.status.Cause.Reason
	}
	held := untagged(m.heldStep()[strings.LastIndex(m.heldStep(), "/")+1:])
	rerun := slices.Contains(d.args, "--rerun-hooks")
	switch {
	case d.action == "supersede":
		return []string{"migrate", "announce"}, false
	case slices.ContainsFunc(d.args, func(arg string) bool { return strings.HasPrefix(arg, "Job/migrate") }),
		rerun && (d.changesHook || m.hookKept):
		again = []string{"migrate"}
		kill = true
	}
	retries := d.action == "retry"
	if shown == "JobFailed" && (retries || d.action == "fix") || shown == "OutcomeUnknown" && (retries || rerun) {
		again = append(again, held)
	}
	return again, kill
}

func (m *model) decide(d decision) { m.decideAtOnce(d) }

// race makes two decisions at once.
func (m *model) race() {
	m.decideAtOnce(decision{action: oneOf(m, "retry", "pause")}, decision{action: oneOf(m, "retry", "skip", "approve")})
}

func (m *model) decideAtOnce(decisions ...decision) {
	var again []string
	var kill bool
	for _, d := range decisions {
		hooks, kills := m.consent(d)
		again = append(again, hooks...)
		kill = kill || kills
	}
	takeBack := m.witness.allow(again, kill)
	if decisions[0].action == "supersede" {
		m.checkDecisions()
		m.upgrade("--supersede", "--set", "image=1,hookImage=1")
		// A run with no record gives up its number, and its journal with it.
		if m.world.status().Revision == m.status.Revision {
			m.accepted = m.recordedDecisions()
		}
		return
	}
	first := m.dice.IntN(2)
	anyAccepted := false
	var commands []*process
	for i, d := range decisions {
		commands = append(commands, m.machines[(first+i)%2].belay(m.commandLine(d, fmt.Sprint("number ", m.made+i))...))
	}
	m.made += len(commands)
	for i, command := range commands {
		code := command.code()
		reason := command.Args[slices.Index(command.Args, "--reason")+1]
		m.t.Logf("%v: exit %d", command.Args[1:], code)
		if code == 1 && m.ways[(first+i)%2].lostUpload.Load() != nil &&
			strings.Contains(command.said(), "lost contact") {
			continue // a fix that could not be uploaded must not be recorded
		}
		m.accepted[reason] = code != 1
		anyAccepted = anyAccepted || code != 1
		if code != 1 {
			m.noteChoice(decisions[i])
		}
		if code == 1 {
			require.Contains(m.t, command.said(), " was refused: ")
		}
	}
	if !anyAccepted {
		takeBack()
	}
}

// noteChoice follows whether the migration has a new version that was not run, which a later --rerun-hooks asks for.
func (m *model) noteChoice(d decision) {
	switch {
	case slices.Contains(d.args, "--rerun-hooks"):
		m.hookKept = false
	case d.changesHook && slices.Contains(d.args, "--keep-hooks"):
		m.hookKept = true
	}
}

func (m *model) commandLine(d decision, reason string) []string {
	args := append([]string{d.action, "shop", "--reason", reason}, d.args...)
	switch d.action {
	case "rollback":
		args = append(args, "--yes")
	case "pause", "abort":
		return args
	}
	if m.status.Hold != nil {
		args = append(args, "--hold", m.status.Hold.ID)
	}
	return append(args, "--detach")
}
