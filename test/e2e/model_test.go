package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/temporal/enginedir"
	"github.com/belay/belay/release"
)

const usualSequences = 4

var modelSequences = flag.Int("model-sequences", usualSequences, "sequences of TestModel")

// TestModel takes an upgrade through random faults and decisions from two machines, and checks the promises from the
// cluster's side. The seed fixes the dice, though not the timing, and a failure prints the moves that led to it.
func TestModel(t *testing.T) {
	t.Parallel()
	for sequence := range *modelSequences {
		t.Run(fmt.Sprint(sequence), func(t *testing.T) {
			m := newModel(newWorld(t).racingAtFirst(sequence), rand.New(rand.NewPCG(*soakSeed, uint64(sequence))))
			m.begin()
			for range 8 {
				if m.status.Phase.Ended() {
					break
				}
				m.move()
			}
			m.finish()
			m.checkDeployed()
			m.checkDecisions()
		})
	}
}

// model is one sequence.
type model struct {
	// world reaches the cluster directly, and the machines through the witness.
	world
	machines []world
	ways     []*way
	witness  *witness
	dice     *rand.Rand
	source   string

	// status is the run's when it last came to rest, and tag is the newest that it was given.
	status release.Status
	tag    int
	// hookKept is set while a fix has changed the migration with --keep-hooks, and no later one has asked to run it.
	hookKept bool
	// accepted has each decision that was made, by its reason, with whether its command said that it was carried out.
	accepted map[string]bool
	made     int
}

const modelScript = "echo $HOSTNAME >>$LAB/NS.migrations; until test -e $LAB/NS.gate; do sleep 0.1; done; " +
	"test ! -e $LAB/NS.fail # {{ .Values.tag }}"

func newModel(w world, dice *rand.Rand) *model {
	m := &model{world: w, dice: dice, witness: newWitness(w), accepted: map[string]bool{}}
	for range 2 {
		way := &way{witness: m.witness}
		m.ways = append(m.ways, way)
		m.machines = append(m.machines, w.behind(way.serve).elsewhere())
	}
	name := oneOf(m, "migrate", `"migrate-{{ .Values.tag }}"`)
	migration := job(name, "helm.sh/hook: pre-upgrade", "backoffLimit: 0", "Never", modelScript)
	m.source = w.chart(strings.Join([]string{
		strings.Replace(migration, "lab/sh", `"lab/sh:{{ .Values.hookImage }}"`, 1),
		job("announce", "helm.sh/hook: post-upgrade", "", "Never", "true"),
		configMap("extra"),
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {tag: '{{ .Values.tag }}'}}",
		deployment("web", `image: "app-{{ .Values.tag }}:{{ .Values.image }}"`),
	}, "\n---\n"))
	return m
}

func oneOf[T any](m *model, choices ...T) T { return choices[m.dice.IntN(len(choices))] }

func (m *model) chance(percent int) bool { return m.dice.IntN(100) < percent }

// flag sets or clears a file that the migration looks for.
func (m *model) flag(name string, set bool) {
	path := filepath.Join(lab.Dir, m.namespace+"."+name)
	require.NoError(m.t, os.RemoveAll(path))
	if set {
		m.write(path, "")
	}
}

func (m *model) begin() {
	m.machines[0].deploy(m.yaml(configMap("old"), deployment("web", "image: app:1"))).exits(0)
	m.flag("gate", m.chance(30))
	m.flag("fail", m.chance(20))
	m.witness.refusesExtra.Store(m.chance(50))
	approval := "--require-approval=" + fmt.Sprint(m.chance(15))
	images := "image=" + oneOf(m, "1", "missing") + ",hookImage=" + oneOf(m, "1", "1", "1", "1", "missing")
	m.disturb()
	m.upgrade(approval, "--set", images)
	m.rest()
}

func (m *model) upgrade(args ...string) {
	m.tag++
	args = append(args, "--detach", "--timeout=10s", "--set", fmt.Sprint("tag=t", m.tag))
	p := oneOf(m, m.machines...).deploy(m.source, args...)
	m.t.Logf("upgrade %v: exit %d", args, p.code())
}

// rest waits until the run holds or ends, or its migration waits at its gate.
func (m *model) rest() {
	m.until(func() bool {
		m.status = m.world.status()
		_, err := os.Stat(filepath.Join(lab.Dir, m.namespace+".gate"))
		// A migration that was skipped goes on running, and the run does not wait for it.
		migrates := slices.ContainsFunc(m.status.Steps, func(step release.Step) bool {
			return strings.Contains(step.ID, "Job/migrate") && step.State == release.StepRunning
		})
		waitsAtGate := err != nil && migrates && m.witness.runningMigration() != ""
		return !m.status.Phase.Moving() || waitsAtGate
	}, "for the run to come to rest")
	m.t.Logf("  now %s %s: %v", m.status.Phase, m.heldStep(), m.status.Cause)
	require.Empty(m.t, m.witness.violations())
}

func (m *model) heldStep() string {
	if m.status.Hold == nil {
		return ""
	}
	return m.status.Hold.Step
}

func (m *model) move() {
	switch {
	case m.status.Phase.Moving() && m.chance(70):
		m.harm()
	case m.chance(15):
		m.race()
	default:
		m.witness.losesNextReply.Store(m.chance(10))
		m.disturb()
		m.decide(m.randomDecision())
	}
	m.rest()
}

// disturb chooses what the network does to each machine's requests during the next move.
func (m *model) disturb() {
	for i, way := range m.ways {
		trouble := oneOf(m, calm, calm, calm, slow, throttled,
			stuckRenewal, stuckWrite, lostJournalReply, lostUploadReply)
		m.t.Logf("machine %d: %s", i, trouble)
		way.trouble.Store(trouble)
	}
}

// cutOffOwner keeps the owner's renewals from getting through while its other requests do, until the other machine has
// taken the run over. The migration ends meanwhile, so the owner has every reason to go on.
func (m *model) cutOffOwner() {
	engine := m.journal(m.status.Revision).State.Lease.Temporal
	owner := slices.IndexFunc(m.machines, func(w world) bool { return enginedir.Dir(w.home).DataMark().ID == engine })
	m.ways[owner].trouble.Store(noRenewals)
	m.ways[1-owner].trouble.Store(calm)
	m.until(func() bool { return m.world.status().OwnerLost || !m.world.status().Phase.Moving() })
	m.flag("gate", true)
	m.machines[1-owner].belay("watch", "shop").code()
	m.ways[owner].trouble.Store(calm)
}

// harm brings one fault on a run whose migration is running.
func (m *model) harm() {
	fault := oneOf(m, "delete", "delete", "delete", "delete", "revoke", "revoke", "outage", "kill", "open", "fail",
		"cut off")
	m.t.Log("fault:", fault)
	switch fault {
	case "delete":
		m.deleteMigration()
	case "revoke", "outage":
		m.witness.fault.Store(fault)
		m.until(m.someEngineHolds, "for the %s to pause the run", fault)
		m.witness.fault.Store("")
	case "kill":
		for _, machine := range m.machines {
			machine.killEngine()
		}
		m.decide(decision{action: "retry"})
		return
	case "cut off":
		m.cutOffOwner()
		return
	case "open", "fail":
		m.flag("fail", fault == "fail")
		m.flag("gate", true)
		return
	}
	m.until(func() bool { return m.world.status().Phase.Held() }, "for the journal to have the hold")
}

// deleteMigration waits for one that runs, since a fix may be replacing the one that was last seen.
func (m *model) deleteMigration() {
	var running string
	m.until(func() bool {
		running = m.witness.runningMigration()
		return running != "" || m.world.status().Phase.Held()
	}, "for a migration to run")
	if running != "" {
		m.delete("batch/v1/Job/" + running)
	}
}

// someEngineHolds asks the engines, since a run that is cut off cannot write its hold.
func (m *model) someEngineHolds() bool {
	owner := m.journal(m.status.Revision).State
	return owner.Phase.Held() || slices.ContainsFunc(m.machines, func(machine world) bool {
		return enginedir.Dir(machine.home).DataMark().ID == owner.Lease.Temporal && machine.status().Phase.Held()
	})
}

// finish lifts the faults, and takes the run to its end. The refused ConfigMap may stay refused.
func (m *model) finish() {
	for _, way := range m.ways {
		way.trouble.Store(calm)
	}
	m.flag("fail", false)
	m.flag("gate", true)
	for range 12 {
		m.rest()
		d := decision{action: "retry", args: []string{"--timeout=2m"}}
		switch {
		case m.status.Phase.Ended():
			m.decide(decision{action: oneOf(m, "retry", "skip", "pause", "abort")})
			return
		case m.status.Phase == release.AwaitingApproval:
			d.action = "approve"
		case m.status.Cause.Reason == "ImagePullBackOff":
			d = decision{action: "fix", args: []string{"--timeout=2m", "--set", "image=1,hookImage=1", "--keep-hooks"}}
		case m.status.Cause.Reason == "Forbidden":
			d.action = "skip"
		}
		m.decide(d)
	}
	require.Fail(m.t, "the run does not end")
}

// checkDeployed requires each object of a deployed record to be live as rendered, or to be named in the status and the
// record.
func (m *model) checkDeployed() {
	m.rest()
	records := record.Store{Cluster: m.cluster(), Namespace: m.namespace, Release: "shop"}
	content, err := records.Get(background, m.status.Revision)
	if m.status.Phase != release.Succeeded {
		require.True(m.t, err != nil || content.Info.Status != record.Deployed,
			"the record of a run that did not succeed says deployed")
		return
	}
	require.NoError(m.t, err)
	require.Equal(m.t, record.Deployed, content.Info.Status)
	parsed, err := manifest.Parse(manifest.SplitRendered(content.Manifest))
	require.NoError(m.t, err)
	for _, rendered := range manifest.Objects(parsed) {
		label := rendered.GetKind() + "/" + rendered.GetName()
		named := func(detail string) bool {
			namesIt := func(o release.Omission) bool { return o.Object == label && o.Detail == detail }
			return strings.Contains(content.Info.Description, label) && slices.ContainsFunc(m.status.LeftOut, namesIt)
		}
		if named("not applied") {
			require.Equal(m.t, "ConfigMap/extra", label, "it never failed, and was left out")
			continue
		}
		live := m.get(rendered.GetAPIVersion() + "/" + label)
		require.NotNil(m.t, live, "%s is not there", label)
		require.Equal(m.t, rendered.Object["data"], live.Object["data"], label)
		if label == "Deployment/web" {
			image := manifest.Maps(rendered.Object, "spec", "template", "spec", "containers")[0]["image"]
			require.Equal(m.t, image, m.webImage())
			unwaited := slices.ContainsFunc(m.status.LeftOut, func(o release.Omission) bool { return o.Step == "wait" })
			updated := manifest.Map(live.Object, "status")["updatedReplicas"] == int64(1)
			require.True(m.t, unwaited || updated && !strings.HasSuffix(m.webImage(), ":missing"))
		}
	}
}

// checkDecisions requires each decision to be recorded once, as what its command said.
func (m *model) checkDecisions() { require.Equal(m.t, m.accepted, m.recordedDecisions()) }

func (m *model) recordedDecisions() map[string]bool {
	recorded := map[string]bool{}
	for _, revision := range decode[[]release.Revision](m.belay("history", "shop", "-o", "json").exits(0)) {
		for _, d := range revision.Decisions {
			if d.Reason != "" {
				require.NotContains(m.t, recorded, d.Reason, "it is recorded twice")
				recorded[d.Reason] = d.Refused == ""
			}
		}
	}
	return recorded
}
