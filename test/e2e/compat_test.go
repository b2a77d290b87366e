//go:build compat

package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

var releasedProgram = flag.String("released", "", "the belay program of the last release")

// released is the same user on a machine that has the last release.
func (w world) released() world {
	require.FileExists(w.t, *releasedProgram, "run: make compat")
	w = w.elsewhere()
	w.program = *releasedProgram
	return w
}

// upgraded is the same machine with this tree's program. The engine of the last release may still be running there.
func (w world) upgraded() world {
	w.program = belayProgram
	return w
}

// eachHome runs a test twice. after gives the world in which the user goes on with this tree's program.
func eachHome(t *testing.T, test func(t *testing.T, old world, after func() world)) {
	t.Parallel()
	t.Run("the same home", func(t *testing.T) {
		old := newWorld(t).released()
		test(t, old, old.upgraded)
	})
	t.Run("an empty home", func(t *testing.T) {
		old := newWorld(t).released()
		test(t, old, func() world {
			old.killEngine()
			return old.upgraded().elsewhere()
		})
	})
}

func TestCompatAPauseIsRetried(t *testing.T) {
	eachHome(t, func(t *testing.T, old world, after func() world) {
		old.holdShop()
		old.createLateSecret()
		after().belay("retry", "shop").exits(0)
		require.Equal(t, []string{"superseded", "deployed"}, old.helmHistory())
		require.Equal(t, 2, old.ran("migrations"))
	})
}

func TestCompatAFailedHookIsRetriedAndThenFixed(t *testing.T) {
	eachHome(t, func(t *testing.T, old world, after func() world) {
		old.deploy(shop, "--set", "migration.script=exit 1").exits(3)
		w := after()
		w.belay("retry", "shop").exits(3, "Job failed")
		w.belay("fix", "shop", "--set", "migration.script=true").exits(0)
		require.Equal(t, 3, w.ran("migrations"))
	})
}

func TestCompatFailedLateHooksAreRetried(t *testing.T) {
	old := newWorld(t).released()
	const script = "test -e $LAB/NS.gate && rm $LAB/NS.gate"
	_, open := old.gated()
	check := job("check", "helm.sh/hook: 'post-install,pre-delete'", "backoffLimit: 0", "Never", script)
	old.deploy(old.yaml(configMap("a"), check)).exits(3)
	open()
	old.upgraded().elsewhere().belay("retry", "shop").exits(0)
	old.belay("uninstall", "shop").exits(3)
	open()
	old.upgraded().belay("retry", "shop").exits(0)
	require.Nil(t, old.get("v1/ConfigMap/a"))
}

func TestCompatARetriedMigrationThatIsRunningDoesNotRunAThirdTime(t *testing.T) {
	old := newWorld(t).released()
	script := "test $(wc -l <$LAB/NS.migrations) -gt 1 || exit 1; until test -e $LAB/NS.gate; do sleep 0.1; done"
	old.deploy(shop, "--set-literal", "migration.script="+old.fill(script)).exits(3)
	old.belay("retry", "shop", "--detach").exits(0)
	old.awaitMigrations(2)
	w := old.upgraded()
	w.belay("pause", "shop").exits(0)
	_, open := w.gated()
	open()
	w.belay("retry", "shop").exits(0)
	require.Equal(t, 2, w.ran("migrations"))
}

func TestCompatAPauseIsFixedByTodaysRules(t *testing.T) {
	eachHome(t, func(t *testing.T, old world, after func() world) {
		old.deploy(old.tagged(), "--set", "tag=missing,script=true").exits(3)
		w := after()
		w.belay("fix", "shop", "--set", "tag=2").exits(1, "--rerun-hooks")
		w.belay("fix", "shop", "--set", "tag=2", "--keep-hooks").exits(0)
		require.Equal(t, 1, w.ran("migrations"))
	})
}

func TestCompatASignalToAnEarlierExecutionGoesByTodaysRules(t *testing.T) {
	old := newWorld(t).released()
	old.deploy(old.tagged(), "--set", "tag=missing,script=true").exits(3)
	w := old.upgraded()
	w.signal("fix", "--input", `{"values": {"tag": "2"}}`)
	w.until(func() bool { return len(w.status().Decisions) == 1 })
	require.Contains(t, w.status().Decisions[0].Refused, "--rerun-hooks")
	w.signal("fix", "--input", `{"values": {"tag": "2"}, "hooks": "keep"}`)
	w.until(func() bool { return w.status().Phase == release.Succeeded })
	require.Equal(t, 1, w.ran("migrations"))
}

func TestCompatAGateIsApproved(t *testing.T) {
	eachHome(t, func(t *testing.T, old world, after func() world) {
		old.deploy(shop, "--require-approval").exits(3)
		w := after()
		w.belay("status", "shop").exits(0, "+kind: Deployment")
		w.belay("approve", "shop").exits(0)
		require.Equal(t, 1, w.ran("migrations"))
	})
}

func TestCompatARunningMigrationIsFoundAgain(t *testing.T) {
	eachHome(t, func(t *testing.T, old world, after func() world) {
		gate, open := old.gated()
		old.deploy(shop, gate, "--detach").exits(0)
		old.awaitMigrations(1)
		run := after().belay("watch", "shop").says("Job/migrate")
		open()
		run.exits(0)
		require.Equal(t, []int{1, 1}, []int{old.ran("migrations"), old.ran("announcements")})
	})
}

func TestCompatAHeldFleetIsFixed(t *testing.T) {
	eachHome(t, func(t *testing.T, old world, after func() world) {
		f := old.fleet(shop, "", "", badImage, "")
		f.do("apply").exits(3)
		f.world = after()
		if f.home != old.home { // the first release kept no journal, so another machine needs the file
			f.do("apply").exits(3)
		}
		f.do("fix", "--set", "web.image=lab/web:2", "--settle=0s").exits(0)
		require.Equal(t, "SSS", f.phases())
		require.Equal(t, 1, f.member(2).ran("migrations"))
	})
}

func TestCompatAFleetAtItsGateStaysThereAndIsThenSeenFromAnywhere(t *testing.T) {
	eachHome(t, func(t *testing.T, old world, after func() world) {
		f := old.fleet(old.versioned(), "values: {version: a}\n"+threeWaves, "", "", "", "")
		f.do("apply").exits(3, "needs approval")
		f.world = after()
		if f.home != old.home {
			f.do("apply").exits(3, "needs approval")
		}
		require.Equal(t, []string{"m2", "m3"}, f.status().Gate.Members)
		f.do("approve").exits(3, "wave 3 needs approval")
		require.Equal(t, "a a a -", f.versions())
		f.job().belay("fleet", "approve", f.namespace).exits(0)
		require.Equal(t, "a a a a", f.versions())
	})
}

// fieldsOf lists the paths and types of the fields in a stream of JSON values.
func fieldsOf(p *process) (fields []string) {
	var walk func(path string, value any)
	walk = func(path string, value any) {
		fields = append(fields, fmt.Sprintf("%s %T", path, value))
		switch value := value.(type) {
		case map[string]any:
			for key, item := range value {
				walk(path+"."+key, item)
			}
		case []any:
			for _, item := range value {
				walk(path+"[]", item)
			}
		}
	}
	for stream := json.NewDecoder(strings.NewReader(p.out.String())); stream.More(); {
		var value any
		require.NoError(p.t, stream.Decode(&value))
		walk("", value)
	}
	return fields
}

func TestCompatEveryJSONFieldIsStillPrinted(t *testing.T) {
	old := newWorld(t).released()
	old.deploy(shop, "--set", "web.script=echo boom; exit 1").exits(3)
	old.belay("approve", "shop").exits(1)
	f := old.fleet(shop, "", badImage)
	f.do("apply").exits(3)
	commands := [][]string{
		{"status", "shop"}, {"history", "shop"}, {"list"}, {"watch", "shop"}, {"plan", "shop", shop},
		{"fleet", "status", f.file}, {"fleet", "apply", "--dry-run", f.file}, {"engine", "status"}, {"version"},
	}
	var before []*process
	for _, args := range commands {
		before = append(before, old.belay(append(args, "-o", "json")...))
		before[len(before)-1].code()
	}
	for i, args := range commands {
		now := old.upgraded().belay(append(args, "-o", "json")...).exits(before[i].code())
		require.NotEmpty(t, fieldsOf(before[i]), args)
		require.Subset(t, fieldsOf(now), fieldsOf(before[i]), args)
	}
}

func TestCompatAFleetIsReadFromItsHomeWithNoEngine(t *testing.T) {
	old := newWorld(t).released()
	f := old.fleet(shop, "", "", badImage)
	f.do("apply").exits(3)
	old.belay("engine", "stop").exits(0)
	f.world = old.upgraded()
	require.Equal(t, "SP", f.phases())
}

func TestCompatRunsAndFleetsOnAnExternalTemporalOutlastTheirWorkers(t *testing.T) {
	w := newWorld(t).team()
	old := w
	old.program = *releasedProgram
	worker := old.worker()
	gate, open := old.gated()
	old.deploy(shop, gate, "--detach").exits(0)
	old.awaitMigrations(1)
	f := old.fleet(old.publish(old.versioned()), "values: {version: bad}\n"+threeWaves, "", "", "", "")
	f.do("apply").exits(3, "was not found")
	f.do("fix", "--set", "version=good", "--keep-hooks").exits(3, "wave 2 needs approval")
	f.do("pause", "--reason", "lunch").exits(0)
	require.Zero(t, worker.stop(syscall.SIGTERM))

	w.worker()
	open()
	w.until(func() bool { return w.status().Phase == release.Succeeded })
	require.Equal(t, 1, w.ran("migrations"))
	f.world = w
	f.do("status").exits(0, "lunch")
	f.do("retry").exits(3, "wave 2 needs approval")
	f.do("approve").exits(3, "wave 3 needs approval")
	require.Equal(t, "bad good good -", f.versions())
}
