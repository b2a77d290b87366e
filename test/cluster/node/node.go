//go:build unix

// Package node stands in for a kubelet, a volume provisioner and a load balancer. See test/README.md.
package node

import (
	"context"
	"log"
	"net"
	"net/http"
	"path/filepath"
	"sync"

	core "k8s.io/api/core/v1"
	storage "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typed "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/record"
)

const nodeName = "lab"

type node struct {
	dir    string
	client *kubernetes.Clientset
	events record.EventRecorder
	pods   map[types.UID]context.CancelFunc // touched by the pod informer alone
	// processes counts the pods' commands, which must not outlive the node.
	processes sync.WaitGroup
}

// Run plays the node of the cluster in dir until ctx ends. It exits the process if it cannot start.
func Run(ctx context.Context, dir string) {
	config := must(clientcmd.BuildConfigFromFlags("", filepath.Join(dir, "kubeconfig")))
	config.QPS = -1
	config.ContentType = runtime.ContentTypeProtobuf
	n := &node{dir: dir, client: kubernetes.NewForConfigOrDie(config), pods: map[types.UID]context.CancelFunc{}}
	broadcaster := record.NewBroadcaster()
	broadcaster.StartRecordingToSink(&typed.EventSinkImpl{Interface: n.client.CoreV1().Events("")})
	n.events = broadcaster.NewRecorder(scheme.Scheme, core.EventSource{Component: "kubelet", Host: nodeName})

	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	routes := http.NewServeMux()
	routes.HandleFunc("/containerLogs/{namespace}/{pod}/{container}", n.serveLog)
	routes.HandleFunc("/portForward/{namespace}/{pod}", servePortForward)
	go http.ServeTLS(listener, routes, filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"))
	n.register(ctx, listener.Addr().(*net.TCPAddr).Port)

	watch(ctx, n, "pods", fields.OneTermEqualSelector("spec.nodeName", nodeName), &core.Pod{}, n.podChanged, n.podGone)
	watch(ctx, n, "persistentvolumeclaims", fields.Everything(), &core.PersistentVolumeClaim{}, n.provision, nil)
	watch(ctx, n, "services", fields.Everything(), &core.Service{}, n.balance, nil)
	<-ctx.Done()
	n.processes.Wait()
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func watch[T runtime.Object](
	ctx context.Context, n *node, kind string, only fields.Selector, example T, changed, gone func(context.Context, T),
) {
	call := func(handler func(context.Context, T), object any) {
		if value, ok := object.(T); ok && handler != nil {
			handler(ctx, value)
		}
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(n.client.CoreV1().RESTClient(), kind, "", only),
		ObjectType:    example,
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { call(changed, object) },
			UpdateFunc: func(_, object any) { call(changed, object) },
			DeleteFunc: func(object any) { call(gone, object) },
		},
	})
	go informer.Run(ctx.Done())
}

func (n *node) register(ctx context.Context, port int) {
	room := core.ResourceList{"cpu": resource.MustParse("4096"), "memory": resource.MustParse("16Ti"),
		"ephemeral-storage": resource.MustParse("1Pi"), "pods": resource.MustParse("20000")}
	created := must(n.client.CoreV1().Nodes().Create(ctx, &core.Node{
		ObjectMeta: meta.ObjectMeta{Name: nodeName, Labels: map[string]string{
			"kubernetes.io/hostname": nodeName, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}},
		Status: core.NodeStatus{
			Capacity: room, Allocatable: room,
			Addresses:       []core.NodeAddress{{Type: core.NodeInternalIP, Address: "127.0.0.1"}},
			DaemonEndpoints: core.NodeDaemonEndpoints{KubeletEndpoint: core.DaemonEndpoint{Port: int32(port)}},
			Conditions:      []core.NodeCondition{{Type: core.NodeReady, Status: core.ConditionTrue}},
		},
	}, meta.CreateOptions{}))
	created.Spec.Taints = nil // admission adds not-ready, and no lifecycle controller runs to lift it
	must(n.client.CoreV1().Nodes().Update(ctx, created, meta.UpdateOptions{}))
	must(n.client.StorageV1().StorageClasses().Create(ctx, &storage.StorageClass{
		ObjectMeta: meta.ObjectMeta{
			Name:        "standard",
			Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": "true"},
		},
		Provisioner: provisioner,
	}, meta.CreateOptions{}))
}

const provisioner = "lab/volumes"

// provision makes a volume for each claim of the default class. Like a real provisioner, it waits until the controller
// manager has asked for one, so that all claims end up with the same annotations.
func (n *node) provision(ctx context.Context, claim *core.PersistentVolumeClaim) {
	const askedOf = "volume.beta.kubernetes.io/storage-provisioner" // Kubernetes 1.22 sets no other
	if claim.Spec.VolumeName != "" || claim.Annotations[askedOf] != provisioner {
		return
	}
	n.client.CoreV1().PersistentVolumes().Create(ctx, &core.PersistentVolume{
		ObjectMeta: meta.ObjectMeta{Name: "pvc-" + string(claim.UID)},
		Spec: core.PersistentVolumeSpec{
			StorageClassName: "standard", AccessModes: claim.Spec.AccessModes, Capacity: claim.Spec.Resources.Requests,
			ClaimRef: &core.ObjectReference{
				Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID,
			},
			PersistentVolumeSource: core.PersistentVolumeSource{
				CSI: &core.CSIPersistentVolumeSource{Driver: "lab", VolumeHandle: string(claim.UID)},
			},
		},
	}, meta.CreateOptions{})
}

// balance gives each LoadBalancer Service an address.
func (n *node) balance(ctx context.Context, service *core.Service) {
	if service.Spec.Type != core.ServiceTypeLoadBalancer || len(service.Status.LoadBalancer.Ingress) > 0 {
		return
	}
	service = service.DeepCopy()
	service.Status.LoadBalancer.Ingress = []core.LoadBalancerIngress{{IP: service.Spec.ClusterIP}}
	n.client.CoreV1().Services(service.Namespace).UpdateStatus(ctx, service, meta.UpdateOptions{})
}
