// Package cluster runs a throwaway Kubernetes control plane as ordinary processes on loopback: real etcd, API server,
// controller manager and scheduler. It needs no root and no Docker. Package node plays its one node.
package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/belay/belay/internal/util/ports"
	"github.com/belay/belay/internal/util/selfsigned"
)

// HostAddress stands for this machine's loopback inside the emulated machine of package realnode.
const HostAddress = "198.18.0.100"

// Cluster is a running control plane.
type Cluster struct {
	Dir, Kubeconfig string
	Config          *rest.Config
	Client          *kubernetes.Clientset

	processes []*exec.Cmd
}

// Start starts a cluster in dir. node is the command that plays its node, given dir as one more argument.
func Start(ctx context.Context, dir string, node ...string) (*Cluster, error) {
	c := &Cluster{Dir: dir, Kubeconfig: filepath.Join(dir, "kubeconfig")}
	if err := c.start(ctx, node); err != nil {
		c.Stop()
		return nil, fmt.Errorf("starting the test cluster, whose logs are in %s: %w", dir, err)
	}
	return c, nil
}

func (c *Cluster) path(name string) string { return filepath.Join(c.Dir, name) }

func (c *Cluster) start(ctx context.Context, node []string) error {
	free, err := ports.Free(3)
	if err != nil {
		return err
	}
	apiPort := strconv.Itoa(free[0])
	store := "http://127.0.0.1:" + strconv.Itoa(free[1])
	peer := "http://127.0.0.1:" + strconv.Itoa(free[2])
	if err := c.writeCredentials("https://127.0.0.1:" + apiPort); err != nil {
		return err
	}
	err = errors.Join(
		c.run(ctx, "etcd", "--data-dir", c.path("etcd"), "--unsafe-no-fsync",
			"--listen-client-urls", store, "--advertise-client-urls", store, "--listen-peer-urls", peer),
		// Service addresses lie on loopback, so what the API server dials (webhooks, API services) stays on this
		// machine.
		c.run(ctx, "kube-apiserver", "--etcd-servers", store, "--bind-address", "127.0.0.1", "--secure-port", apiPort,
			"--advertise-address", "127.0.0.1", "--endpoint-reconciler-type", "none",
			"--service-cluster-ip-range", fmt.Sprintf("127.%d.0.0/16", 20+mathrand.IntN(200)),
			"--tls-cert-file", c.path("tls.crt"), "--tls-private-key-file", c.path("tls.key"),
			"--token-auth-file", c.path("tokens.csv"),
			"--authorization-mode", "RBAC", "--allow-privileged", "--kubelet-preferred-address-types", "InternalIP",
			"--service-account-issuer", "https://kubernetes.default.svc",
			"--service-account-key-file", c.path("tls.key"), "--service-account-signing-key-file", c.path("tls.key")))
	if err != nil {
		return err
	}
	ready := func() error { return c.Client.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() }
	if err := Await(ctx, "the API server", ready); err != nil {
		return err
	}
	common := []string{
		"--kubeconfig", c.Kubeconfig, "--leader-elect=false", "--secure-port", "0",
		"--kube-api-qps", "500", "--kube-api-burst", "1000",
	}
	err = errors.Join(
		c.run(ctx, "kube-controller-manager", append(common, "--root-ca-file", c.path("tls.crt"),
			"--service-account-private-key-file", c.path("tls.key"),
			"--controllers", "*,-nodelifecycle")...),
		c.run(ctx, "kube-scheduler", common...),
		c.spawn("node", node[0], append(node[1:], c.Dir)))
	if err != nil {
		return err
	}
	return Await(ctx, "the node and the controllers", func() error {
		// The node makes the storage class last.
		_, nodeErr := c.Client.StorageV1().StorageClasses().Get(ctx, "standard", meta.GetOptions{})
		_, controllerErr := c.Client.CoreV1().ServiceAccounts("default").Get(ctx, "default", meta.GetOptions{})
		return errors.Join(nodeErr, controllerErr)
	})
}

func (c *Cluster) writeCredentials(server string) error {
	certificate, key, err := selfsigned.New("lab", HostAddress)
	if err != nil {
		return err
	}
	token := rand.Text()
	c.Config = &rest.Config{
		Host:            server,
		BearerToken:     token,
		QPS:             -1,
		TLSClientConfig: rest.TLSClientConfig{CAData: certificate},
		WarningHandler:  rest.NoWarnings{},
	}
	c.Client, err = kubernetes.NewForConfig(c.Config)
	return errors.Join(err, os.MkdirAll(c.Dir, 0o700),
		os.WriteFile(c.path("tls.crt"), certificate, 0o600), os.WriteFile(c.path("tls.key"), key, 0o600),
		os.WriteFile(c.path("tokens.csv"), []byte(token+",admin,admin,system:masters\n"), 0o600),
		c.WriteKubeconfig(c.Kubeconfig, server, &api.AuthInfo{Token: token}))
}

// WriteKubeconfig writes a kubeconfig for this cluster, at another address or as another user.
func (c *Cluster) WriteKubeconfig(path, server string, user *api.AuthInfo) error {
	return clientcmd.WriteToFile(api.Config{
		CurrentContext: "lab",
		Clusters:       map[string]*api.Cluster{"lab": {Server: server, CertificateAuthorityData: c.Config.CAData}},
		AuthInfos:      map[string]*api.AuthInfo{"lab": user},
		Contexts:       map[string]*api.Context{"lab": {Cluster: "lab", AuthInfo: "lab"}},
	}, path)
}

func (c *Cluster) run(ctx context.Context, name string, args ...string) error {
	program, err := Tool(ctx, name)
	if err != nil {
		return err
	}
	return c.spawn(name, program, args)
}

func (c *Cluster) spawn(name, program string, args []string) error {
	log, err := os.Create(c.path(name + ".log"))
	if err != nil {
		return err
	}
	defer log.Close()
	process := exec.Command(program, args...)
	process.Stdout = log
	process.Stderr = log
	process.SysProcAttr = DiesWithParent()
	if err := process.Start(); err != nil {
		return err
	}
	c.processes = append(c.processes, process)
	return nil
}

// Stop ends the cluster's processes. They are this process's own children and have not been waited for, so their IDs
// are still theirs.
func (c *Cluster) Stop() {
	for i, process := range slices.Backward(c.processes) {
		signal := syscall.SIGKILL
		if i == len(c.processes)-1 {
			signal = syscall.SIGTERM // the node must end its pods' commands
		}
		_ = process.Process.Signal(signal)
		overdue := time.AfterFunc(5*time.Second, func() { _ = process.Process.Kill() })
		_ = process.Wait()
		overdue.Stop()
	}
	c.processes = nil
}

// Await waits up to three minutes for a check to pass.
func Await(ctx context.Context, what string, check func() error) error {
	var last error
	passes := func(context.Context) (bool, error) {
		last = check()
		return last == nil, nil
	}
	if err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 3*time.Minute, true, passes); err != nil {
		return fmt.Errorf("%s did not come up: %w", what, last)
	}
	return nil
}
