package e2e

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/temporal/enginedir"
)

// A snapshot is all that a release of Belay has stored for a paused run and for a fleet at its gate: the engine's
// folder and the cluster's Secrets. The folder testdata has one for each release, and every run of the tests opens
// them.
type snapshot struct {
	Namespace  string
	WorkflowID string
	Secrets    []core.Secret
	// Home has the engine's files, by their paths in its folder.
	Home map[string][]byte
}

// takeSnapshot leaves revision 2 of a release paused after its migration, and a fleet at the gate of its second wave.
func takeSnapshot(w world) snapshot {
	w = w.elsewhere().with("PATH=/usr/bin:/bin", "HOME=/home/user") // both are stored with the credentials
	w.holdShop()
	w.fleet(w.versioned(), "values: {version: a}\nrollout: {approveWaves: true}", "", "").do("apply").exits(3)
	taken := snapshot{Namespace: w.namespace, WorkflowID: w.workflowID(), Home: map[string][]byte{}}
	w.belay("engine", "stop").exits(0)

	for _, namespace := range taken.namespaces() {
		secrets, err := lab.Client.CoreV1().Secrets(namespace).List(background, meta.ListOptions{})
		require.NoError(w.t, err)
		taken.Secrets = append(taken.Secrets, secrets.Items...)
	}
	home := os.DirFS(w.home)
	for _, pattern := range []string{"data/*", "credentials/*", "fleets/*/*"} {
		paths, err := fs.Glob(home, pattern)
		require.NoError(w.t, err)
		require.NotEmpty(w.t, paths, pattern)
		for _, path := range paths {
			taken.Home[path], err = fs.ReadFile(home, path)
			require.NoError(w.t, err)
		}
	}
	return taken
}

func (s snapshot) namespaces() []string { return []string{s.Namespace, s.Namespace + "-1"} }

func (w world) inNamespace(name string) world {
	w.namespace = name
	w.apply("{apiVersion: v1, kind: Namespace, metadata: {name: NS}}")
	w.t.Cleanup(w.quieten)
	return w
}

func gzipped(t testing.TB, plain []byte) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write(plain)
	require.NoError(t, errors.Join(err, writer.Close()))
	return packed.Bytes()
}

func gunzipped(t testing.TB, packed []byte) []byte {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	require.NoError(t, err)
	plain, err := io.ReadAll(reader)
	require.NoError(t, err)
	return plain
}

// restoreSecrets creates the Secrets again. The API server gives each a new UID, so the journals are made to name
// those.
func (s snapshot) restoreSecrets(w world) {
	for _, namespace := range s.namespaces() {
		w.inNamespace(namespace)
	}
	var uids []string
	isJournal := func(secret core.Secret) bool { return secret.Type == "belay.dev/journal" }
	journalsLast := slices.Concat(
		slices.DeleteFunc(slices.Clone(s.Secrets), isJournal),
		slices.DeleteFunc(slices.Clone(s.Secrets), func(secret core.Secret) bool { return !isJournal(secret) }))
	for _, stored := range journalsLast {
		secret := stored.DeepCopy()
		secret.ResourceVersion = ""
		secret.OwnerReferences = nil
		if isJournal(stored) {
			renumbered := strings.NewReplacer(uids...).Replace(string(gunzipped(w.t, secret.Data["journal"])))
			secret.Data["journal"] = gzipped(w.t, []byte(renumbered))
		}
		created, err := lab.Client.CoreV1().Secrets(secret.Namespace).Create(background, secret, meta.CreateOptions{})
		require.NoError(w.t, err)
		uids = append(uids, string(stored.UID), string(created.UID))
	}
}

// requireEngineDataOpens starts an engine on the stored folder, which must have both executions.
func (s snapshot) requireEngineDataOpens(w world) {
	w = w.elsewhere()
	for path, data := range s.Home {
		require.NoError(w.t, enginedir.Dir(w.home).Write(path, data))
		if name, isCredentials := strings.CutPrefix(path, "credentials/"); isCredentials {
			credentials, err := enginedir.Dir(w.home).LoadCredentials(name)
			require.NoError(w.t, err)
			_, err = credentials.Config()
			require.NoError(w.t, err)
		}
	}
	require.NotContains(w.t, w.belay("engine", "start").exits(0).said(), "was moved")
	for _, id := range []string{s.WorkflowID, fleet.WorkflowID(s.Namespace)} {
		require.NotEmpty(w.t, w.events(id))
	}
}

// requireRunsContinue takes the run and the fleet to their ends, on a machine that has never seen them.
func (s snapshot) requireRunsContinue(w world) {
	w = w.elsewhere().inNamespace(s.Namespace)
	w.belay("fix", "shop", "--set", "web.envSecret=").exits(0)
	require.Equal(w.t, []string{"superseded", "deployed"}, w.helmHistory())
	require.Zero(w.t, w.ran("migrations"), "the migration had run before the pause")

	s.restoreUnjournaledFleet(w)
	w.belay("fleet", "approve", s.Namespace, "-n", s.Namespace+"-1").exits(0)
	require.Equal(w.t, "- a", testFleet{world: w, size: 2}.versions())
}

// restoreUnjournaledFleet is for the first release, which kept a fleet only in the engine's folder. The state there is
// made to name this cluster.
func (s snapshot) restoreUnjournaledFleet(w world) {
	if slices.ContainsFunc(s.Secrets, func(secret core.Secret) bool { return secret.Type == "belay.dev/fleet" }) {
		return
	}
	for path, data := range s.Home {
		if strings.HasSuffix(path, "/state") {
			server := fmt.Appendf(nil, `"server":%q`, w.cluster().Name())
			data = gzipped(w.t, regexp.MustCompile(`"server":"[^"]*"`).ReplaceAllLiteral(gunzipped(w.t, data), server))
		}
		if strings.HasPrefix(path, "fleets/") {
			require.NoError(w.t, enginedir.Dir(w.home).Write(path, data))
		}
	}
}

func TestWhatAnEngineStores(t *testing.T) {
	w := newWorld(t)
	taken := takeSnapshot(w.inNamespace("stored-" + cmp.Or(*keepAs, w.namespace)))
	taken.requireEngineDataOpens(w)
	data, err := json.Marshal(taken)
	require.NoError(t, err)
	w.keep("test/e2e", "snapshot.json.gz", gzipped(t, data))
}

func TestWhatEachReleaseStoredOpensAndContinues(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob("testdata/*-snapshot.json.gz")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			w := newWorld(t)
			packed, err := os.ReadFile(file)
			require.NoError(t, err)
			stored := decodeText[snapshot](t, string(gunzipped(t, packed)))
			stored.requireEngineDataOpens(w)
			stored.restoreSecrets(w)
			stored.requireRunsContinue(w)
		})
	}
}
