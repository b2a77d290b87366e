package kube

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/belay/belay/internal/util/subprocess"
)

// pluginJob stands between client-go and an exec plugin. client-go would run the plugin in the engine's folder,
// with the engine's variables under the caller's.
const pluginJob subprocess.Job = "exec-plugin"

func init() {
	args, started := pluginJob.Arguments()
	if !started {
		return
	}
	dir := args[0]
	unset := strings.Fields(args[1])
	os.Exit(runPlugin(dir, unset, args[2:]))
}

// pluginEnv is the caller's environment, in the form of a kubeconfig.
func (c Credentials) pluginEnv() []api.ExecEnvVar {
	var env []api.ExecEnvVar
	for _, variable := range c.Env {
		name, value, _ := strings.Cut(variable, "=")
		env = append(env, api.ExecEnvVar{Name: name, Value: value})
	}
	return env
}

// runAsCaller changes a plugin so that it runs as it would in the caller's own process.
func (c Credentials) runAsCaller(plugin *api.ExecConfig) error {
	program, argument, err := pluginJob.Command()
	if err != nil {
		return err
	}
	var foreign []string // the engine's variables that the caller does not have
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if !slices.ContainsFunc(plugin.Env, func(own api.ExecEnvVar) bool { return own.Name == name }) {
			foreign = append(foreign, name)
		}
	}
	plugin.Args = slices.Concat([]string{argument, c.Dir, strings.Join(foreign, " "), plugin.Command}, plugin.Args)
	plugin.Command = program
	plugin.StdinUnavailable = true
	return nil
}

// runPlugin runs a command in a folder and without some variables, and returns its exit code.
func runPlugin(dir string, unset, argv []string) int {
	for _, name := range unset {
		_ = os.Unsetenv(name) // it fails only for a name that cannot be set
	}
	_ = os.Chdir(dir) // the folder may be gone by now, and most plugins do without
	command := exec.Command(argv[0], argv[1:]...)
	command.Stdout = os.Stdout
	command.Stderr = os.Stderr
	if err := command.Run(); err != nil {
		fmt.Fprintf(os.Stderr, "the kubeconfig's plugin %s: %v\n", argv[0], err)
		return max(command.ProcessState.ExitCode(), 1)
	}
	return 0
}
