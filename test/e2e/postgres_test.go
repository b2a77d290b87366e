package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/util/text"
)

// postgres starts a server, and returns its port.
func (w world) postgres() string {
	initdb, err := exec.LookPath("initdb")
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		initdb = found[0]
		err = nil
	}
	require.NoError(w.t, err, "test/packages installs PostgreSQL")
	dir, err := os.MkdirTemp("", "belay-postgres-")
	require.NoError(w.t, err)
	w.t.Cleanup(func() { _ = os.RemoveAll(dir) })
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root
		const nobody = 65534
		w.user = &syscall.Credential{Uid: nobody, Gid: nobody}
		require.NoError(w.t, os.Chown(dir, nobody, nobody))
	}
	port := w.freePort()
	w.spawn(initdb, "-D", dir, "--auth=trust", "--username=temporal", "--no-sync").exits(0)
	program := filepath.Join(filepath.Dir(initdb), "postgres")
	server := w.spawn(program, "-D", dir, "-h", "127.0.0.1", "-p", port, "-k", dir, "-F").says("ready to accept")
	w.t.Cleanup(func() { server.stop(syscall.SIGQUIT) })
	return port
}

const temporalConfig = `
log: {stdout: true, level: error}
persistence:
  defaultStore: main
  visibilityStore: visibility
  numHistoryShards: 1
  datastores:
    main:
      sql: {pluginName: postgres12, databaseName: temporal,
        connectAddr: "127.0.0.1:%[1]s", connectProtocol: tcp, user: temporal}
    visibility:
      sql: {pluginName: postgres12, databaseName: visibility,
        connectAddr: "127.0.0.1:%[1]s", connectProtocol: tcp, user: temporal}
global: {membership: {broadcastAddress: 127.0.0.1}}
services:
  frontend: {rpc: {grpcPort: %[2]s, membershipPort: %[3]s, bindOnLocalHost: true}}
  history: {rpc: {grpcPort: %[4]s, membershipPort: %[5]s, bindOnLocalHost: true}}
  matching: {rpc: {grpcPort: %[6]s, membershipPort: %[7]s, bindOnLocalHost: true}}
  worker: {rpc: {grpcPort: %[8]s, membershipPort: %[9]s, bindOnLocalHost: true}}
clusterMetadata:
  failoverVersionIncrement: 10
  masterClusterName: active
  currentClusterName: active
  clusterInformation: {active: {enabled: true, initialFailoverVersion: 1, rpcAddress: "127.0.0.1:%[2]s"}}
`

// goTool builds one of the programs that go.mod lists as tools.
func goTool(t *testing.T, name string) string {
	path, err := exec.Command("go", "tool", "-n", name).Output()
	require.NoError(t, err)
	return strings.TrimSpace(string(path))
}

var lowPortsTried atomic.Int32

// lowPorts finds free ports that fit the small integer in which Temporal stores them.
func lowPorts(t *testing.T, n int) (ports []string) {
	for len(ports) < n {
		port := 20000 + os.Getpid()%10000 + int(lowPortsTried.Add(1))
		require.Less(t, port, 1<<15)
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			require.NoError(t, listener.Close())
			ports = append(ports, fmt.Sprint(port))
		}
	}
	return ports
}

func TestOnPostgreSQLARunOutlivesItsWorkerAndTemporal(t *testing.T) {
	temporal := goTool(t, "server")
	schema := goTool(t, "sql") // while no other test runs, which a build would starve
	w := newWorld(t)
	database := w.postgres()
	for _, name := range []string{"temporal", "visibility"} {
		connection := "--ep 127.0.0.1 -u temporal --pl postgres12 -p " + database + " --db " + name
		steps := []string{"create", "setup-schema -v 0.0", "update-schema --schema-name postgresql/v12/" + name}
		for _, step := range steps {
			w.spawn(schema, strings.Fields(connection+" "+step)...).exits(0)
		}
	}
	p := lowPorts(t, 8)
	settings := fmt.Sprintf(temporalConfig, database, p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7])
	config := w.files("temporal.yaml", settings) + "/temporal.yaml"
	start := func() *process { return w.spawn(temporal, "--config-file", config, "--allow-no-auth", "start") }
	server := start()
	t.Cleanup(func() { t.Log(text.Tail(server.said(), 5, 600)) })
	w = w.with("TEMPORAL_ADDRESS=127.0.0.1:" + p[0])
	w.awaitTemporal("operator", "namespace", "create", "--namespace", "default")
	w.awaitTemporal("workflow", "count")

	first := w.worker()
	gate, open := w.gated()
	run := w.deploy(shop, gate).says("Job/migrate")
	w.awaitMigrations(1)
	w.worker()
	first.stop(syscall.SIGKILL)
	server.stop(syscall.SIGKILL)
	start()
	open()
	run.exits(0)
	require.Equal(t, []int{1, 1}, []int{w.ran("migrations"), w.ran("announcements")})
}
