package cluster

import (
	"bytes"
	"net"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd/api"
)

// Far writes kubeconfig-far, which reaches the API server with the round trip of a cluster in another region.
func (c *Cluster) Far(roundTrip time.Duration) (kubeconfig string, err error) {
	address, err := Relay(strings.TrimPrefix(c.Config.Host, "https://"), roundTrip)
	if err != nil {
		return "", err
	}
	kubeconfig = c.path("kubeconfig-far")
	return kubeconfig, c.WriteKubeconfig(kubeconfig, "https://"+address, &api.AuthInfo{Token: c.Config.BearerToken})
}

// Relay returns an address that leads to the target, with that round trip. The relay ends with the process.
func Relay(target string, roundTrip time.Duration) (address string, _ error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", target)
			if err != nil {
				client.Close()
				continue
			}
			go copyLate(server, client, roundTrip/2)
			go copyLate(client, server, roundTrip/2)
		}
	}()
	return listener.Addr().String(), nil
}

func copyLate(to, from net.Conn, delay time.Duration) {
	type chunk struct {
		due  time.Time
		data []byte
	}
	chunks := make(chan chunk, 4096)
	defer close(chunks)
	go func() {
		defer to.Close()
		for c := range chunks {
			time.Sleep(time.Until(c.due))
			_, _ = to.Write(c.data) // the other direction sees the connection end
		}
	}()
	for buffer := make([]byte, 64<<10); ; {
		size, err := from.Read(buffer)
		if err != nil {
			return
		}
		chunks <- chunk{time.Now().Add(delay), bytes.Clone(buffer[:size])}
	}
}
