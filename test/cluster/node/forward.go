//go:build unix

package node

import (
	"io"
	"net"
	"net/http"

	core "k8s.io/api/core/v1"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

// servePortForward leads to the same port on loopback, where a test plays the pod's server.
func servePortForward(w http.ResponseWriter, r *http.Request) {
	if _, err := httpstream.Handshake(r, w, []string{"portforward.k8s.io"}); err != nil {
		return
	}
	upgrader := spdy.NewResponseUpgrader()
	connection := upgrader.UpgradeResponse(w, r, func(stream httpstream.Stream, replied <-chan struct{}) error {
		go func() {
			<-replied
			defer stream.Close()
			if stream.Headers().Get(core.StreamType) != core.StreamTypeData {
				return
			}
			server, err := net.Dial("tcp", net.JoinHostPort("127.0.0.1", stream.Headers().Get(core.PortHeader)))
			if err != nil {
				return
			}
			go func() {
				io.Copy(server, stream)
				server.Close()
			}()
			io.Copy(stream, server)
		}()
		return nil
	})
	if connection != nil {
		defer connection.Close()
		<-connection.CloseChan()
	}
}
