package conventions

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/manifest"
)

const (
	callTimeout  = 10 * time.Second
	largestReply = 4 << 20
)

// podConventionContext is both the request and the reply.
type podConventionContext struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Spec struct {
		Template    map[string]any `json:"template"`
		ImageConfig []imageConfig  `json:"imageConfig"`
	} `json:"spec"`
	Status status `json:"status,omitzero"`
}

type status struct {
	Template           map[string]any `json:"template"`
	AppliedConventions []string       `json:"appliedConventions"`
}

type server struct {
	url    string
	client *http.Client
	close  func()
}

// connect prepares to call the convention. Its certificate is always verified, through a port-forward too.
func (c Convention) connect(ctx context.Context, cluster *kube.Cluster) (*server, error) {
	if _, err := c.check(); err != nil {
		return nil, err
	}
	authorities, _ := c.ClientConfig.authorities() // check has seen to it
	transport := cluster.Caller.Transport()
	transport.TLSClientConfig.RootCAs = cmp.Or(authorities, transport.TLSClientConfig.RootCAs)
	transport.MaxConnsPerHost, transport.ForceAttemptHTTP2 = 8, false
	s := &server{url: c.ClientConfig.URL, close: transport.CloseIdleConnections, client: &http.Client{
		Transport: transport, Timeout: callTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	service := c.ClientConfig.Service
	if service == nil {
		return s, nil
	}
	transport.Proxy = nil
	host := net.JoinHostPort(service.Name+"."+service.Namespace+".svc", strconv.Itoa(int(cmp.Or(service.Port, 443))))
	s.url = "https://" + host + "/" + strings.TrimPrefix(service.Path, "/")
	if cluster.Inside {
		return s, nil
	}
	local, stop, err := forward(ctx, cluster, *service)
	if err != nil {
		return nil, fmt.Errorf("forwarding a port to Service %s/%s: %w", service.Namespace, service.Name, err)
	}
	transport.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return (&net.Dialer{}).DialContext(ctx, network, local)
	}
	s.close = func() { transport.CloseIdleConnections(); stop() }
	return s, nil
}

func (s *server) call(ctx context.Context, w *workload, images []imageConfig) (status, error) {
	message := podConventionContext{APIVersion: "webhooks.conventions.carto.run/v1alpha1", Kind: "PodConventionContext"}
	message.Metadata.Name, message.Spec.Template, message.Spec.ImageConfig = w.object.GetName(), w.template, images
	body, err := json.Marshal(message)
	if err != nil {
		return status{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, bytes.NewReader(body))
	if err != nil {
		return status{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := s.client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok && failed.Timeout() {
		return status{}, fmt.Errorf("its server did not answer within %s", callTimeout)
	} else if ok {
		return status{}, fmt.Errorf("its server cannot be reached: %w", failed.Err)
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(io.LimitReader(response.Body, largestReply+1)); err != nil {
		return status{}, fmt.Errorf("its reply broke off: %w", err)
	} else if response.StatusCode != http.StatusOK {
		return status{}, fmt.Errorf("its server answered %s", response.Status)
	}
	return parseReply(body)
}

func parseReply(body []byte) (status, error) {
	var reply podConventionContext
	switch {
	case len(bytes.TrimSpace(body)) == 0:
		return status{}, errors.New("its reply is empty")
	case len(body) > largestReply:
		return status{}, fmt.Errorf("its reply is larger than %d MiB", largestReply>>20)
	case json.Unmarshal(body, &reply) != nil:
		return status{}, errors.New("its reply is malformed: it is not a PodConventionContext in JSON")
	case len(manifest.Maps(reply.Status.Template, "spec", "containers")) == 0:
		return status{}, errors.New("its reply is empty: status.template has no containers")
	}
	if manifest.Map(reply.Status.Template, "metadata") == nil {
		reply.Status.Template["metadata"] = map[string]any{}
	}
	manifest.ForgetServerFields(manifest.Wrap(reply.Status.Template)) // servers written in Go add a null creationTimestamp
	return reply.Status, nil
}

func fromBase64(s string) []byte {
	decoded, _ := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(s), "")) // the caller judges the result
	return decoded
}
