package e2e

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"
	"go.temporal.io/sdk/worker"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/workflows"
)

var keepAs = flag.String("keep-as", "", "a release's commit, to add what its -program stores to the test data")

// keep adds a file to the test data of a package, which is named from the repository's root.
func (w world) keep(folder, name string, data []byte) {
	if *keepAs != "" {
		testdata := filepath.Join("..", "..", folder, "testdata")
		require.NoError(w.t, os.MkdirAll(testdata, 0o755))
		require.NoError(w.t, os.WriteFile(filepath.Join(testdata, *keepAs+"-"+name), data, 0o644))
	}
}

// keepHistory also replays the history, if this tree's program has made it.
func (w world) keepHistory(folder, name, workflowID string) {
	events := &history.History{Events: w.events(workflowID)}
	data, err := temporalproto.CustomJSONMarshalOptions{}.Marshal(events) // first, since a replay changes them
	require.NoError(w.t, err)
	host, _ := os.Hostname()
	anyHost := strings.NewReplacer("@"+host, "@host", `"`+host+":", `"host:`)
	w.keep(folder, name+".json", []byte(anyHost.Replace(string(data))))
	if *keepAs == "" {
		replayer := worker.NewWorkflowReplayer()
		workflows.Register(replayer)
		require.NoError(w.t, replayer.ReplayWorkflowHistory(nil, events))
	}
}

func TestWhatAPausedRunStores(t *testing.T) {
	w := newWorld(t)
	const neverReady = "web.probe=echo not yet; exit 1,web.replicas=1"
	w.deploy(shop, "--require-approval", "--timeout=8s", "--set", neverReady).exits(3)
	w.keepHistory("internal/upgrade", "gate", w.workflowID())
	w.belay("approve", "shop").exits(3, "not yet")
	w.signal("approve")
	w.belay("fix", "shop", "--timeout=1m", "--set", "web.script=echo boom; exit 1").exits(3, "awaiting approval")
	w.belay("approve", "shop").exits(3, "│ boom")
	w.keepHistory("internal/upgrade", "timeout-and-fix", w.workflowID())
	secrets, err := lab.Client.CoreV1().Secrets(w.namespace).List(background, meta.ListOptions{})
	require.NoError(t, err)
	data, err := json.Marshal(secrets)
	require.NoError(t, err)
	w.keep("internal/store/bundle", "paused.json", data)

	f := w.fleet(shop, "", "", badImage, "")
	f.do("apply").exits(3)
	f.do("fix", "--only", "m2", "--set", "web.image=lab/other:missing").exits(3)
	w.keepHistory("internal/fleet/legacy", "fleet", fleet.WorkflowID(w.namespace))
	w.keepHistory("internal/upgrade", "member", f.member(2).workflowID())
}
