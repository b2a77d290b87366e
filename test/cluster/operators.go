package cluster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/util/ports"
)

// Operator is a real controller, built from its module.
type Operator struct {
	program string
	// CRDs is the folder that has its CRDs.
	CRDs string
	// flags keep it on loopback, at some of three addresses, and its files in dir.
	flags func(addresses []string, dir string) []string
}

// BuildFlux builds Flux's controller for source, kustomize or helm, which takes some minutes the first time. modules is
// the path of test/operators, where each is the tool of a module of its own.
func BuildFlux(ctx context.Context, modules, name string) (Operator, error) {
	module := "github.com/fluxcd/" + name + "-controller"
	flux, err := build(ctx, filepath.Join(modules, name), module, "", "config/crd/bases")
	flux.flags = func(addresses []string, dir string) []string {
		flags := []string{"--metrics-addr", addresses[0], "--health-addr", addresses[1]}
		if name != "source" {
			return flags
		}
		return append(flags, "--storage-path", dir, "--storage-addr", addresses[2], "--storage-adv-addr", addresses[2])
	}
	return flux, err
}

// BuildPrometheusOperator is like BuildFlux.
func BuildPrometheusOperator(ctx context.Context, modules string) (Operator, error) {
	const module = "github.com/prometheus-operator/prometheus-operator"
	operator, err := build(
		ctx,
		filepath.Join(modules, "prometheus"),
		module,
		"/cmd/operator",
		"example/prometheus-operator-crd",
	)
	operator.flags = func(addresses []string, _ string) []string {
		return []string{"--web.listen-address", addresses[0]}
	}
	return operator, err
}

// build takes the folder of the module that pins the operator. main and crds are paths within the operator's module.
func build(ctx context.Context, pin, module, main, crds string) (Operator, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return Operator{}, err
	}
	o := Operator{program: filepath.Join(cache, "belay", "operators", path.Base(module))}
	findModule := []string{"list", "-m", "-f", "{{.Dir}}", module}
	for _, args := range [][]string{{"build", "-o", o.program, module + main}, findModule} {
		command := exec.CommandContext(ctx, "go", args...)
		command.Dir, command.Stderr = pin, os.Stderr
		said, err := command.Output()
		if err != nil {
			return o, fmt.Errorf("building %s: %w", module, err)
		}
		o.CRDs = filepath.Join(strings.TrimSpace(string(said)), crds)
	}
	return o, nil
}

// Command runs the operator on loopback alone, with its files in dir.
func (o Operator) Command(kubeconfig, dir string, args ...string) (*exec.Cmd, error) {
	free, err := ports.Free(3)
	if err != nil {
		return nil, err
	}
	var addresses []string
	for _, port := range free {
		addresses = append(addresses, "127.0.0.1:"+strconv.Itoa(port))
	}
	command := exec.Command(o.program, append(args, o.flags(addresses, dir)...)...)
	command.Env = []string{"KUBECONFIG=" + kubeconfig, "RUNTIME_NAMESPACE=default", "HOME=" + dir}
	command.SysProcAttr = DiesWithParent()
	return command, nil
}
