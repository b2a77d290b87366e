package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"

	discovery "k8s.io/api/discovery/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/utils/ptr"

	"github.com/belay/belay/release"
)

const (
	loopback       = "127.0.0.1"
	forwardTimeout = 10 * time.Second
)

// Reach makes a transport lead to a Service: directly within the cluster, and otherwise by forwarding a port, until
// stop is called. It returns the Service's own host and port, for URLs, so that its certificate can be verified
// either way.
func (c *Cluster) Reach(
	ctx context.Context, transport *http.Transport, service release.Service,
) (address string, stop func(), _ error) {
	transport.Proxy = nil
	address = net.JoinHostPort(service.Name+"."+service.Namespace+".svc", strconv.Itoa(int(service.Port)))
	if c.InCluster {
		return address, func() {}, nil
	}
	local, stop, err := c.Forward(ctx, service)
	if err != nil {
		return "", nil, fmt.Errorf("forwarding a port to Service %s/%s: %w", service.Namespace, service.Name, err)
	}
	transport.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
		var dialer net.Dialer
		return dialer.DialContext(ctx, network, local)
	}
	return address, stop, nil
}

// Forward opens a loopback port that leads to one ready pod of the Service.
func (c *Cluster) Forward(ctx context.Context, service release.Service) (address string, stop func(), err error) {
	pod, port, err := readyEndpoint(ctx, c, service)
	if err != nil {
		return "", nil, err
	}
	dialer, err := forwardDialer(c, service.Namespace, pod)
	if err != nil {
		return "", nil, err
	}
	ctx, stop = context.WithCancel(ctx)
	ready := make(chan struct{})
	mapping := []string{fmt.Sprintf("0:%d", port)} // from any free port
	forwarder, err := portforward.NewOnAddressesForStreaming(
		dialer, []string{loopback}, mapping, ctx.Done(), ready, io.Discard, io.Discard)
	if err != nil {
		stop()
		return "", nil, err
	}
	address, err = startForwarding(ctx, forwarder)
	if err != nil {
		stop()
		return "", nil, err
	}
	return address, stop, nil
}

// forwardDialer tries WebSocket first and then SPDY, as kubectl does. Many proxies pass only the one, and older API
// servers know only the other.
func forwardDialer(cluster *Cluster, namespace, pod string) (httpstream.Dialer, error) {
	pods := cluster.Typed.CoreV1().RESTClient().Post().Namespace(namespace).Resource("pods")
	target := pods.Name(pod).SubResource("portforward").URL()
	webSocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(target, cluster.Config)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(cluster.Config)
	if err != nil {
		return nil, err
	}
	plain := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, target)
	return portforward.NewFallbackDialerForStreaming(webSocket, plain, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	}), nil
}

// startForwarding runs the forwarder in the background, and returns its local address once it listens.
func startForwarding(ctx context.Context, forwarder *portforward.PortForwarder) (string, error) {
	ended := make(chan error, 1)
	go func() { ended <- forwarder.ForwardPorts() }()
	select {
	case err := <-ended:
		if err != nil {
			return "", err
		}
		return "", ctx.Err() // it ends with no error when it is stopped
	case <-time.After(forwardTimeout):
		return "", errors.New("the node did not answer in time")
	case <-forwarder.Ready:
	}
	ports, err := forwarder.GetPorts()
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%s:%d", loopback, ports[0].Local), nil
}

// readyEndpoint finds a ready pod behind the Service, and the pod's own port for the Service's.
func readyEndpoint(ctx context.Context, cluster *Cluster, wanted release.Service) (pod string, port int32, err error) {
	service, err := cluster.Typed.CoreV1().Services(wanted.Namespace).Get(ctx, wanted.Name, meta.GetOptions{})
	if err != nil {
		return "", 0, err
	}
	var portName *string
	for _, exposed := range service.Spec.Ports {
		if exposed.Port == wanted.Port {
			portName = &exposed.Name
		}
	}
	if portName == nil {
		return "", 0, fmt.Errorf("it has no port %d", wanted.Port)
	}
	ofService := meta.ListOptions{LabelSelector: discovery.LabelServiceName + "=" + wanted.Name}
	endpointSlices, err := cluster.Typed.DiscoveryV1().EndpointSlices(wanted.Namespace).List(ctx, ofService)
	if err != nil {
		return "", 0, err
	}
	for _, slice := range endpointSlices.Items {
		portIndex := slices.IndexFunc(slice.Ports, func(exposed discovery.EndpointPort) bool {
			return ptr.Deref(exposed.Name, "") == *portName && exposed.Port != nil
		})
		podIndex := slices.IndexFunc(slice.Endpoints, func(endpoint discovery.Endpoint) bool {
			return endpoint.TargetRef != nil && ptr.Deref(endpoint.Conditions.Ready, true)
		})
		if portIndex >= 0 && podIndex >= 0 {
			return slice.Endpoints[podIndex].TargetRef.Name, *slice.Ports[portIndex].Port, nil
		}
	}
	return "", 0, errors.New("it has no ready pod")
}
