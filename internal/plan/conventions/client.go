package conventions

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/util/pem"
	"github.com/belay/belay/release"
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
func (c Convention) connect(ctx context.Context, cluster *kube.Cluster) (_ *server, err error) {
	if c.certificate != nil && c.ClientConfig.CABundle == "" {
		c.ClientConfig.CABundle, err = c.certificate.caBundle(ctx, cluster)
		if err != nil {
			return nil, err
		}
	}
	if _, err := c.check(); err != nil {
		return nil, err
	}
	authorities, _ := pem.Authorities(c.ClientConfig.CABundle) // check has seen to it
	transport := cluster.Caller.Transport()
	transport.TLSClientConfig.RootCAs = cmp.Or(authorities, transport.TLSClientConfig.RootCAs)
	transport.MaxConnsPerHost = 8
	transport.ForceAttemptHTTP2 = false
	client := &http.Client{
		Transport:     transport,
		Timeout:       callTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	s := &server{url: c.ClientConfig.URL, client: client, close: transport.CloseIdleConnections}
	service := c.ClientConfig.Service
	if service == nil {
		return s, nil
	}
	target := release.Service{Namespace: service.Namespace, Name: service.Name, Port: service.port()}
	address, stop, err := cluster.Reach(ctx, transport, target)
	if err != nil {
		return nil, err
	}
	s.url = "https://" + address + "/" + strings.TrimPrefix(service.Path, "/")
	s.close = func() {
		transport.CloseIdleConnections()
		stop()
	}
	return s, nil
}

// call sends one pod template, and returns what the server made of it.
func (s *server) call(ctx context.Context, w *workload, images []imageConfig) (status, error) {
	message := podConventionContext{APIVersion: "webhooks.conventions.carto.run/v1alpha1", Kind: "PodConventionContext"}
	message.Metadata.Name = w.object.GetName()
	message.Spec.Template = w.template
	message.Spec.ImageConfig = images
	body, err := json.Marshal(message)
	if err != nil {
		return status{}, err
	}
	reply, err := s.post(ctx, body)
	if err != nil {
		return status{}, err
	}
	return parseReply(reply)
}

// post reads one byte more than largestReply, so that a longer reply can be told.
func (s *server) post(ctx context.Context, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := s.client.Do(request)
	if os.IsTimeout(err) {
		return nil, fmt.Errorf("its server did not answer within %s", callTimeout)
	}
	if err != nil {
		// The client's error only adds the method and the URL to its cause.
		return nil, fmt.Errorf("its server cannot be reached: %w", errors.Unwrap(err))
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, largestReply+1))
	if err != nil {
		return nil, fmt.Errorf("its reply broke off: %w", err)
	}
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("its server answered %s", response.Status)
	}
	return reply, nil
}

func parseReply(body []byte) (status, error) {
	if len(bytes.TrimSpace(body)) == 0 {
		return status{}, errors.New("its reply is empty")
	}
	if len(body) > largestReply {
		return status{}, fmt.Errorf("its reply is larger than %d MiB", largestReply>>20)
	}
	var reply podConventionContext
	if err := json.Unmarshal(body, &reply); err != nil {
		return status{}, errors.New("its reply is malformed: it is not a PodConventionContext in JSON")
	}
	if len(manifest.Maps(reply.Status.Template, "spec", "containers")) == 0 {
		return status{}, errors.New("its reply is empty: status.template has no containers")
	}
	if manifest.Map(reply.Status.Template, "metadata") == nil {
		reply.Status.Template["metadata"] = map[string]any{}
	}
	// Servers written in Go add a null creationTimestamp.
	manifest.ForgetServerFields(manifest.Wrap(reply.Status.Template))
	return reply.Status, nil
}
