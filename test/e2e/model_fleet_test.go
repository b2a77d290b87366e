package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

// TestModelOfAFleet takes a fleet with gates through random applies, decisions and faults from two machines. The
// members' migrations are the witness: none may run for an input that was not approved there, is older, or ran before.
func TestModelOfAFleet(t *testing.T) {
	t.Parallel()
	for sequence := range (*modelSequences + 1) / 2 {
		t.Run(fmt.Sprint(sequence), func(t *testing.T) {
			m := newFleetModel(newWorld(t).racingAtFirst(sequence), rand.New(rand.NewPCG(*soakSeed, uint64(sequence))))
			m.applyNew()
			for range 8 {
				m.move()
				m.check()
			}
			m.finish()
		})
	}
}

// fleetModel is one sequence. Its fleet reaches the cluster directly, and the machines through an outage's switch.
type fleetModel struct {
	testFleet
	machines []testFleet
	dice     *rand.Rand
	down     atomic.Bool
	// version is the file's, and approved has the members that may get each version.
	version  int
	approved map[string][]string
}

func newFleetModel(w world, dice *rand.Rand) *fleetModel {
	m := &fleetModel{dice: dice, approved: map[string][]string{}}
	m.testFleet = w.elsewhere().fleet(w.versioned(), "values: {version: v00}\n"+threeWaves, "", "", "", "")
	for range 2 {
		m.machines = append(m.machines, m.on(w.behindSwitch(&m.down).elsewhere()))
	}
	return m
}

// behindSwitch is the same user, whose cluster does not answer while down is set.
func (w world) behindSwitch(down *atomic.Bool) world {
	return w.behind(func(w http.ResponseWriter, r *http.Request, cluster http.Handler) {
		if down.Load() {
			hangUp()
		}
		cluster.ServeHTTP(w, r)
	})
}

func (m *fleetModel) current() string { return fmt.Sprintf("v%02d", m.version) }

func (m *fleetModel) anyMachine() testFleet { return m.machines[m.dice.IntN(len(m.machines))] }

func (m *fleetModel) run(machine testFleet, verb string, args ...string) *process {
	p := machine.do(verb, args...)
	m.t.Logf("%s %v on %s: exit %d", verb, args, machine.home, p.code())
	return p
}

func (m *fleetModel) applyNew() { m.applyNewOn(m.anyMachine()) }

func (m *fleetModel) applyNewOn(machine testFleet) {
	canary := m.canary()
	before := m.current()
	m.version++
	m.edit(before, m.current())
	m.approved[m.current()] = []string{canary}
	m.run(machine, "apply").exits(3)
}

// canary is the one member that a new file may reach with no approval: the first that is held, or else m1.
func (m *fleetModel) canary() string {
	if m.version == 0 {
		return "m1"
	}
	for _, member := range m.status().Members {
		if member.Phase.Held() {
			return member.Name
		}
	}
	return "m1"
}

// approveOpenGate lets the members of the open gate have the version, and returns that gate's ID.
func (m *fleetModel) approveOpenGate() string {
	gate := m.status().Gate
	if gate == nil {
		return release.NoGate
	}
	m.approved[m.current()] = append(m.approved[m.current()], gate.Members...)
	return gate.ID
}

func (m *fleetModel) move() {
	switch m.dice.IntN(8) {
	case 0:
		m.applyNew()
	case 1:
		m.run(m.anyMachine(), "apply")
	case 2:
		m.run(m.anyMachine(), []string{"pause", "retry", "abort"}[m.dice.IntN(3)])
	case 3: // both at once, and one wave at most
		gate := m.approveOpenGate()
		first := m.machines[0].do("approve", "--hold", gate)
		second := m.machines[1].do("approve", "--hold", gate)
		require.True(m.t, first.code() == 1 || second.code() == 1, "%s\n%s", first.said(), second.said())
	case 4: // an approval, and a new file while its wave is under way
		m.run(m.anyMachine(), "approve", "--hold", m.approveOpenGate(), "--detach")
		m.applyNew()
	case 5:
		machine := m.anyMachine()
		m.run(machine, "approve", "--hold", m.approveOpenGate(), "--detach")
		machine.killEngine()
		m.run(m.anyMachine(), "apply")
	case 6: // a signal to a workflow that the other machine has replaced
		m.run(m.machines[0], "apply")
		m.applyNewOn(m.machines[1])
		m.machines[0].signalApproval().code()
	case 7:
		m.down.Store(true)
		m.run(m.anyMachine(), "approve").exits(1)
		m.down.Store(false)
	}
}

func (m *fleetModel) check() {
	for n := 1; n <= m.size; n++ {
		versions := m.versionsOf(n)
		require.IsIncreasing(m.t, append([]string{"", " "}, versions...), "m%d", n)
		for _, version := range versions {
			require.Contains(m.t, m.approved[version], fmt.Sprint("m", n), "the approvals of %s", version)
		}
	}
}

func (m *fleetModel) finish() {
	for range 8 {
		m.run(m.anyMachine(), "apply")
		switch m.status().Phase {
		case release.Succeeded:
			m.check()
			for n := 1; n <= m.size; n++ {
				require.Equal(m.t, "app:"+m.current(), m.member(n).webImage())
			}
			return
		case release.AwaitingApproval:
			m.run(m.anyMachine(), "approve", "--hold", m.approveOpenGate())
		default:
			m.run(m.anyMachine(), "retry")
		}
	}
	require.Fail(m.t, "the rollout does not end", m.do("status").exitsAnyhow())
}

// TestSoakOfAFleet harms one upgrade of a fleet a round, at a random instant. Round by round it takes turns at a kill,
// a takeover and an outage.
func TestSoakOfAFleet(t *testing.T) {
	t.Parallel()
	for round := range *soakRounds {
		t.Run(fmt.Sprint(round), func(t *testing.T) {
			var down atomic.Bool
			random := rand.New(rand.NewPCG(*soakSeed, uint64(round)))
			w := newWorld(t).behindSwitch(&down).elsewhere()
			f := w.fleet(w.versioned(), "values: {version: old}\nrollout: {maxUnreachable: 100%}", "", "", "")
			began := time.Now()
			f.do("apply").exits(0)
			f.edit("version: old", "version: new")
			run := f.do("apply")
			// This is the random instant, not a wait for anything.
			<-time.After(time.Duration(random.Float64() * 0.8 * float64(time.Since(began))))
			switch round % 3 {
			case 0:
				w.killEngine()
			case 1:
				w.killEngine()
				f = f.on(w.elsewhere())
			case 2:
				down.Store(true)
				<-time.After(time.Duration(random.IntN(4000)) * time.Millisecond)
				down.Store(false)
			}
			run.code()
			run = f.do("apply")
			for range 3 {
				if run.code() != 3 {
					break
				}
				for _, cause := range f.status().Causes {
					require.Equal(t, "OutcomeUnknown", cause.Reason, run.said())
				}
				run = f.do("retry")
			}
			run.exits(0)
			require.Equal(t, "old,new old,new old,new", f.versions())
		})
	}
}

// TestModelOfAFailingFleet gives a fleet with no gates an input that fails everywhere, and answers that at random from
// two machines. The input may reach only the canary and the members that a gate has shown, and each of them once.
func TestModelOfAFailingFleet(t *testing.T) {
	t.Parallel()
	for sequence := range (*modelSequences + 1) / 2 {
		t.Run(fmt.Sprint(sequence), func(t *testing.T) {
			w := newWorld(t)
			m := &fleetModel{dice: rand.New(rand.NewPCG(*soakSeed, uint64(sequence))), approved: map[string][]string{}}
			m.testFleet = w.elsewhere().fleet(w.versioned(), "values: {version: bad}", "", "", "", "")
			m.machines = []testFleet{m.on(w.elsewhere()), m.on(w.elsewhere())}
			m.approved[m.current()] = []string{"m1"}
			m.run(m.anyMachine(), "apply").exits(3)
			for range 6 {
				m.answerFailure()
				for n := 1; n <= m.size; n++ {
					if versions := m.versionsOf(n); len(versions) > 0 {
						require.Equal(t, []string{"bad"}, versions, "m%d", n)
						require.Contains(t, m.approved[m.current()], fmt.Sprint("m", n))
					}
				}
			}
		})
	}
}

func (m *fleetModel) answerFailure() {
	machine := m.anyMachine()
	n := 1 + m.dice.IntN(2)
	member := fmt.Sprint("m", n)
	switch m.dice.IntN(9) {
	case 0:
		m.run(machine, "skip")
	case 1:
		m.run(machine, "abort", "--only", member)
	case 2:
		m.run(machine, "fix", "--only", "m1", "--set", "version=good", "--keep-hooks")
	case 3:
		m.run(machine, "retry", "--only", member)
	case 4:
		m.run(machine, "retry")
	case 5:
		machine.member(n).belay([]string{"skip", "abort"}[m.dice.IntN(2)], "shop").code()
	case 6:
		m.run(machine, "approve", "--hold", m.approveOpenGate())
	case 7:
		m.run(machine, "apply")
		machine.killEngine()
	case 8:
		m.run(machine, "apply")
	}
}
