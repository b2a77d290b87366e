package cluster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/util/ports"
)

// Flux is one of Flux's controllers, built from its module.
type Flux struct {
	name, program string
	// CRDs is the folder that has its CRDs.
	CRDs string
}

// BuildFlux builds the controller for source, kustomize or helm, which takes some minutes the first time. modules is
// the path of test/flux, where each is the tool of a module of its own.
func BuildFlux(ctx context.Context, modules, name string) (Flux, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return Flux{}, err
	}
	module := "github.com/fluxcd/" + name + "-controller"
	flux := Flux{name: name, program: filepath.Join(cache, "belay", "flux", name+"-controller")}
	for _, args := range [][]string{{"build", "-o", flux.program, module}, {"list", "-m", "-f", "{{.Dir}}", module}} {
		command := exec.CommandContext(ctx, "go", args...)
		command.Dir, command.Stderr = filepath.Join(modules, name), os.Stderr
		said, err := command.Output()
		if err != nil {
			return flux, fmt.Errorf("building %s: %w", module, err)
		}
		flux.CRDs = filepath.Join(strings.TrimSpace(string(said)), "config", "crd", "bases")
	}
	return flux, nil
}

// Command runs the controller on loopback alone, with its files in dir.
func (f Flux) Command(kubeconfig, dir string, args ...string) (*exec.Cmd, error) {
	free, err := ports.Free(3)
	if err != nil {
		return nil, err
	}
	address := func(i int) string { return "127.0.0.1:" + strconv.Itoa(free[i]) }
	args = append(args, "--metrics-addr", address(0), "--health-addr", address(1))
	if f.name == "source" {
		args = append(args, "--storage-path", dir, "--storage-addr", address(2), "--storage-adv-addr", address(2))
	}
	command := exec.Command(f.program, args...)
	command.Env = []string{"KUBECONFIG=" + kubeconfig, "RUNTIME_NAMESPACE=default", "HOME=" + dir}
	command.SysProcAttr = DiesWithParent()
	return command, nil
}
