// Package realnode gives the test cluster a real kubelet, containerd and runc. They run inside an emulated machine, and
// never on this one. See test/README.md.
package realnode

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing/fstest"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/internal/util/ports"
	"github.com/belay/belay/test/cluster"
)

const nodeName = "real"

// The ports at which the node and its pods find things at cluster.HostAddress. They can reach nothing else.
const (
	APIPort      = "6443"
	RegistryPort = "80"
	SparePort    = "7000"
)

// Node is a running machine.
type Node struct {
	// Registry is the address on loopback of the registry from which the node pulls all images.
	Registry string
	// Spare is a free port on loopback, to which SparePort leads.
	Spare string

	cluster     *cluster.Cluster
	registry    *httptest.Server
	machine     *exec.Cmd
	kubeletPort int
}

// Start boots the machine, and waits until its node is the only one that takes pods. The simulated node continues
// providing volumes and load balancers.
func Start(ctx context.Context, c *cluster.Cluster) (*Node, error) {
	guest, guestErr := buildGuest(ctx)
	free, err := ports.Free(2)
	if err := errors.Join(guestErr, err); err != nil {
		return nil, err
	}
	n := &Node{cluster: c, registry: serveRegistry(), kubeletPort: free[0], Spare: strconv.Itoa(free[1])}
	n.Registry = n.registry.Listener.Addr().String()
	if err := n.start(ctx, guest); err != nil {
		n.Stop()
		return nil, fmt.Errorf("starting the real node, whose log is %s: %w", n.path("log"), err)
	}
	return n, nil
}

func (n *Node) path(extension string) string {
	return filepath.Join(n.cluster.Dir, "real-node."+extension)
}

func (n *Node) start(ctx context.Context, guest string) error {
	if err := errors.Join(n.pushShell(guest), n.writeSeed(), n.register(ctx)); err != nil {
		return err
	}
	if err := n.boot(guest); err != nil {
		return err
	}
	if err := cluster.Await(ctx, "the kubelet", func() error { return n.checkReady(ctx) }); err != nil {
		return err
	}
	patch := func(name, spec string) error {
		body := []byte(`{"spec": ` + spec + `}`)
		_, err := n.cluster.Client.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, body, meta.PatchOptions{})
		return err
	}
	// Admission has added the taint not-ready, and no lifecycle controller runs to lift it.
	return errors.Join(
		patch(nodeName, `{"taints": null}`),
		patch("lab", `{"taints": [{"key": "simulated", "effect": "NoSchedule"}]}`))
}

// writeSeed writes what differs from one cluster to the next. The machine gets it as an archive on a second disk.
func (n *Node) writeSeed() error {
	const kubeconfig = `{apiVersion: v1, kind: Config, current-context: lab,
  clusters: [{name: lab, cluster: {server: "https://%s:%s", certificate-authority: ca.crt}}],
  users: [{name: node, user: {token: %s}}], contexts: [{name: lab, context: {cluster: lab, user: node}}]}`
	config := n.cluster.Config
	var seed bytes.Buffer
	archive := tar.NewWriter(&seed)
	err := archive.AddFS(fstest.MapFS{
		"ca.crt":     {Data: config.CAData},
		"port":       {Data: fmt.Append(nil, n.kubeletPort)},
		"kubeconfig": {Data: fmt.Appendf(nil, kubeconfig, cluster.HostAddress, APIPort, config.BearerToken)},
	})
	return errors.Join(err, archive.Close(), os.WriteFile(n.path("seed"), seed.Bytes(), 0o600))
}

var onLoopback = []core.NodeAddress{{Type: core.NodeInternalIP, Address: "127.0.0.1"}}

// register creates the Node before the kubelet starts. A kubelet with an external cloud provider keeps the addresses
// that it finds, so the API server is never told to dial anything but loopback.
func (n *Node) register(ctx context.Context) error {
	_, err := n.cluster.Client.CoreV1().Nodes().Create(ctx, &core.Node{
		ObjectMeta: meta.ObjectMeta{Name: nodeName},
		Status: core.NodeStatus{
			Addresses:       onLoopback,
			DaemonEndpoints: core.NodeDaemonEndpoints{KubeletEndpoint: core.DaemonEndpoint{Port: int32(n.kubeletPort)}},
		},
	}, meta.CreateOptions{})
	return err
}

func (n *Node) boot(guest string) error {
	network := fmt.Sprintf("user,id=net,restrict=on,ipv6=off,net=198.18.0.0/16,host=198.18.0.2,"+
		"hostfwd=tcp:127.0.0.1:%[1]d-198.18.0.15:%[1]d", n.kubeletPort)
	for port, target := range map[string]string{
		APIPort:      strings.TrimPrefix(n.cluster.Config.Host, "https://"),
		RegistryPort: n.Registry,
		SparePort:    "127.0.0.1:" + n.Spare,
	} {
		network += fmt.Sprintf(",guestfwd=tcp:%s:%s-cmd:socat STDIO TCP:%s", cluster.HostAddress, port, target)
	}
	log, err := os.Create(n.path("log"))
	if err != nil {
		return err
	}
	defer log.Close()
	machine := exec.Command("qemu-system-x86_64", "-nodefaults", "-display", "none", "-no-reboot",
		"-accel", "tcg", "-smp", "1", "-m", "4096", "-serial", "stdio", "-kernel", filepath.Join(guest, "vmlinuz"),
		"-append", "root=/dev/nvme0n1 rootwait rw init=/init console=ttyS0 quiet panic=-1 mitigations=off norandmaps",
		"-device", "nvme,serial=real",
		"-drive", "id=root,if=none,format=raw,snapshot=on,file="+filepath.Join(guest, "root.img"),
		"-device", "nvme-ns,drive=root,nsid=1",
		"-drive", "id=seed,if=none,format=raw,file="+n.path("seed"), "-device", "nvme-ns,drive=seed,nsid=2",
		"-netdev", network, "-device", "virtio-net-pci,netdev=net,romfile=")
	machine.Env = append(os.Environ(), "TMPDIR="+n.cluster.Dir) // for what is written to the disk
	machine.Stdout = log
	machine.Stderr = log
	machine.SysProcAttr = cluster.DiesWithParent()
	if err := machine.Start(); err != nil {
		return err
	}
	n.machine = machine
	return nil
}

func (n *Node) checkReady(ctx context.Context) error {
	node, err := n.cluster.Client.CoreV1().Nodes().Get(ctx, nodeName, meta.GetOptions{})
	if err != nil {
		return err
	}
	isReady := func(c core.NodeCondition) bool { return c.Type == core.NodeReady && c.Status == core.ConditionTrue }
	switch {
	case !slices.Equal(node.Status.Addresses, onLoopback):
		return fmt.Errorf("it has the addresses %v, and may have only that of loopback", node.Status.Addresses)
	case !slices.ContainsFunc(node.Status.Conditions, isReady):
		return errors.New("its node is not ready")
	}
	return nil
}

// Stop turns the machine off. It is this process's own child and has not been waited for, so its ID is still its own.
func (n *Node) Stop() {
	if n.machine != nil {
		_ = n.machine.Process.Kill()
		_ = n.machine.Wait()
	}
	n.registry.Close()
}
