package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/oauth2-proxy/mockoidc"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
	"github.com/belay/belay/test/cluster"
)

type composeService struct {
	Image               string
	Entrypoint, Command []string
	Environment         map[string]string
	Healthcheck         struct{ Test []string }
}

// composed is the services of docker-compose.yaml, as Compose itself reads them.
func (w world) composed(variables ...string) map[string]composeService {
	compose, err := cluster.Tool(background, cluster.Compose)
	require.NoError(w.t, err)
	config := w.with(variables...).
		spawn(compose, "--file=../../docker-compose.yaml", "--profile=console", "config", "--format=json").exits(0)
	require.Empty(w.t, config.err.String())
	return decode[struct{ Services map[string]composeService }](config).Services
}

// asProcess starts a command with its service's variables. here turns what exists only among the containers into what
// stands for it on this machine.
func (w world) asProcess(service composeService, here *strings.Replacer, command ...string) *process {
	for name, value := range service.Environment {
		w = w.with(name + "=" + here.Replace(value))
	}
	command = slices.Clone(command)
	for i := range command {
		command[i] = here.Replace(command[i])
	}
	if command[0] == "belay" {
		command[0] = w.program
	}
	return w.spawn(command[0], command[1:]...)
}

func TestComposeAndTheChartNameTheReleasesImage(t *testing.T) {
	w := newWorld(t)
	name := strings.TrimSpace(w.spawn("make", "-s", "-C", "../..", "image-name").exits(0).out.String())
	services := w.composed()
	require.Equal(t, []string{name, name}, []string{services["worker"].Image, services["console"].Image})
	w.helm("template", "belay", "../../deploy/chart", "--set=controller.enabled=true").
		exits(0, fmt.Sprintf("image: %q", name))
}

func TestTheCommandsOfTheComposeFileWorkTogether(t *testing.T) {
	server, sql := goTool(t, "server"), goTool(t, "sql") // while no other test runs, which a build would starve
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "go.temporal.io/server").Output()
	require.NoError(t, err)
	w := newWorld(t)
	w.as(allRights)
	provider, err := mockoidc.Run()
	require.NoError(t, err)
	t.Cleanup(func() { _ = provider.Shutdown() })
	services := w.composed("BELAY_DEPLOYER=deployer", "BELAY_OIDC_ISSUER="+provider.Issuer(),
		"BELAY_OIDC_CLIENT_ID="+provider.ClientID, "BELAY_OIDC_CLIENT_SECRET="+provider.ClientSecret)

	tools, ports := t.TempDir(), lowPorts(t, 9)
	require.NoError(t, os.Symlink(sql, filepath.Join(tools, "temporal-sql-tool")))
	require.NoError(t, os.Symlink(w.temporalProgram(), filepath.Join(tools, "temporal")))
	temporal, worker, console := "127.0.0.1:"+ports[0], "127.0.0.1:"+w.freePort(), "127.0.0.1:"+w.freePort()
	here := strings.NewReplacer("$$", "$", "0.0.0.0", "127.0.0.1", "temporal:7233", temporal,
		"postgres12", "postgres12", "postgresql", "postgresql", "postgres", "127.0.0.1", "5432", w.postgres(),
		"/etc/temporal", strings.TrimSpace(string(module)), "/etc/belay/kubeconfig", lab.Kubeconfig,
		"127.0.0.1:8080", worker, ":8080", worker, "127.0.0.1:8090", console)
	inside := w.with("PATH=" + tools + ":" + os.Getenv("PATH"))
	run := func(name string, entrypoint ...string) *process {
		service := services[name]
		return inside.asProcess(service, here, slices.Concat(entrypoint, service.Entrypoint, service.Command)...)
	}

	run("schema").exits(0)
	listens := inside.with(
		"DYNAMIC_CONFIG_FILE_PATH="+w.files("a.yaml", "{}")+"/a.yaml",
		"FRONTEND_HTTP_PORT="+ports[8],
	)
	for i, part := range []string{"FRONTEND", "HISTORY", "MATCHING", "WORKER"} {
		listens = listens.with(part+"_GRPC_PORT="+ports[2*i], part+"_MEMBERSHIP_PORT="+ports[2*i+1])
	}
	first := listens.asProcess(services["temporal"], here, server, "start")
	w.until(func() bool { return run("namespace").code() == 0 }, "for Temporal, which said: %s", &first.err)
	check := services["worker"].Healthcheck.Test[1:]
	inside.asProcess(services["worker"], here, check...).exits(1)
	run("worker", "belay").says("Started Worker")
	inside.asProcess(services["worker"], here, check...).exits(0)
	user := w.with("TEMPORAL_ADDRESS=" + temporal)
	user.deploy(shop, "--require-approval").exits(3)

	// A second "docker compose up" runs everything again, on the data of the first.
	first.stop(syscall.SIGKILL)
	run("schema").exits(0)
	listens.asProcess(services["temporal"], here, server, "start")
	w.until(func() bool { return run("namespace").code() == 0 }, "for Temporal")
	w.until(func() bool { return user.belay("approve", "shop").code() == 0 }, "for the worker to connect again")
	require.Equal(t, release.Succeeded, user.status().Phase)

	inside.asProcess(services["console"], here, slices.Concat([]string{"belay"}, services["console"].Command,
		[]string{"--listen=" + console})...).says("Serving the console")
	code, _ := fetch("http://" + console + "/healthz")
	require.Equal(t, http.StatusOK, code)
}
