package conventions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	discovery "k8s.io/api/discovery/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/utils/ptr"

	"github.com/belay/belay/internal/kube"
)

// forward opens a loopback port that leads to one ready pod of the Service.
func forward(ctx context.Context, cluster *kube.Cluster, service Service) (address string, stop func(), err error) {
	pod, port, err := backend(ctx, cluster, service)
	if err != nil {
		return "", nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(cluster.Config)
	if err != nil {
		return "", nil, err
	}
	target := cluster.Typed.CoreV1().RESTClient().Post().Namespace(service.Namespace).Resource("pods").Name(pod).SubResource("portforward").URL()
	ctx, stop = context.WithCancel(ctx)
	ready, failed := make(chan struct{}), make(chan error, 1)
	forwarder, err := portforward.NewOnAddresses(spdy.NewDialer(upgrader, &http.Client{Transport: transport}, http.MethodPost, target),
		[]string{"127.0.0.1"}, []string{fmt.Sprintf("0:%d", port)}, ctx.Done(), ready, io.Discard, io.Discard)
	if err == nil {
		go func() { failed <- cmp.Or(forwarder.ForwardPorts(), ctx.Err()) }()
		select {
		case err = <-failed:
		case <-time.After(callTimeout):
			err = errors.New("the node did not answer in time")
		case <-ready:
			var ports []portforward.ForwardedPort
			if ports, err = forwarder.GetPorts(); err == nil {
				return fmt.Sprintf("127.0.0.1:%d", ports[0].Local), stop, nil
			}
		}
	}
	stop()
	return "", nil, err
}

func backend(ctx context.Context, cluster *kube.Cluster, wanted Service) (pod string, port int32, err error) {
	service, err := cluster.Typed.CoreV1().Services(wanted.Namespace).Get(ctx, wanted.Name, meta.GetOptions{})
	if err != nil {
		return "", 0, err
	}
	var portName *string
	for _, exposed := range service.Spec.Ports {
		if exposed.Port == cmp.Or(wanted.Port, 443) {
			portName = &exposed.Name
		}
	}
	if portName == nil {
		return "", 0, fmt.Errorf("it has no port %d", cmp.Or(wanted.Port, 443))
	}
	slices, err := cluster.Typed.DiscoveryV1().EndpointSlices(wanted.Namespace).List(ctx, meta.ListOptions{LabelSelector: discovery.LabelServiceName + "=" + wanted.Name})
	if err != nil {
		return "", 0, err
	}
	for _, slice := range slices.Items {
		for _, exposed := range slice.Ports {
			for _, endpoint := range slice.Endpoints {
				if ptr.Deref(exposed.Name, "") == *portName && exposed.Port != nil && endpoint.TargetRef != nil && ptr.Deref(endpoint.Conditions.Ready, true) {
					return endpoint.TargetRef.Name, *exposed.Port, nil
				}
			}
		}
	}
	return "", 0, errors.New("it has no ready pod")
}
