package kube

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"

	"k8s.io/client-go/discovery"

	"github.com/belay/belay/internal/util/parallel"
)

// sideBySide is the transport of one discovery. The library asks for /api, and only then for /apis. This sends the
// second request with the first, which saves a round trip.
type sideBySide struct {
	next http.RoundTripper
	// groups waits for the answer to /apis, until that has been taken.
	groups func() (*http.Response, error)
}

func (s *sideBySide) RoundTrip(request *http.Request) (*http.Response, error) {
	switch path := request.URL.Path; {
	case strings.HasSuffix(path, "/api") && s.groups == nil:
		ahead := request.Clone(context.WithoutCancel(request.Context()))
		ahead.URL.Path += "s"
		s.groups = parallel.Begin(func() (*http.Response, error) { return s.fetch(ahead) })
	case strings.HasSuffix(path, "/apis") && s.groups != nil:
		groups := s.groups
		s.groups = nil
		return groups()
	}
	return s.next.RoundTrip(request)
}

// fetch reads the whole answer, so that nothing is left open if it is never taken.
func (s *sideBySide) fetch(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithTimeout(request.Context(), requestTimeout)
	defer cancel()
	response, err := s.next.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	whole := *response
	whole.Body = io.NopCloser(bytes.NewReader(body))
	return &whole, nil
}

// discoveryClient is good for one discovery.
func (c *Cluster) discoveryClient() (discovery.DiscoveryInterface, error) {
	if c.client == nil { // a cluster in memory
		return c.Typed.Discovery(), nil
	}
	client := &http.Client{Transport: &sideBySide{next: c.client.Transport}, Timeout: c.client.Timeout}
	return discovery.NewDiscoveryClientForConfigAndClient(c.Config, client)
}
