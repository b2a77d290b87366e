package soak

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/prometheus/client_golang/api"
	prometheus "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stransport "k8s.io/client-go/transport"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/metric"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/pem"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

const queryTimeout = 10 * time.Second

var (
	errBadQuery = errors.New("the query is wrong")
	errPartial  = errors.New("the server's answer may be partial")
)

// query asks the check's server once. It connects anew each time, so a new token or a new pod needs nothing more.
func query(ctx context.Context, cluster *kube.Cluster, of run.Ref, check release.Check) ([]metric.Series, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	token, err := readToken(ctx, cluster, of.Namespace, check.Prometheus.TokenFrom)
	if err != nil {
		return nil, err
	}
	client, disconnect, err := connect(ctx, cluster, of.Namespace, check.Prometheus, token)
	if err != nil {
		return nil, err
	}
	defer disconnect()
	value, warnings, err := client.Query(ctx, metric.Query(check, of), time.Time{}) // at the server's own time
	if err != nil {
		return nil, explain(err, text.NewMask(token))
	}
	// A server warns when a store is down or it has dropped series. Prometheus 2 also sends its hints as warnings.
	for _, warning := range warnings {
		if !strings.HasPrefix(warning, "PromQL info: ") {
			return nil, fmt.Errorf("%w: %s", errPartial, text.NewMask(token).Line(warning, 300))
		}
	}
	return seriesOf(value)
}

// wholeAnswers is a client that also knows how VictoriaMetrics marks a partial answer.
type wholeAnswers struct{ api.Client }

func (c wholeAnswers) Do(ctx context.Context, request *http.Request) (*http.Response, []byte, error) {
	response, body, err := c.Client.Do(ctx, request)
	var answer struct{ IsPartial bool }
	if err == nil && json.Unmarshal(body, &answer) == nil && answer.IsPartial {
		return response, nil, errPartial
	}
	return response, body, err
}

func readToken(ctx context.Context, cluster *kube.Cluster, namespace string, from *release.SecretKey) (string, error) {
	if from == nil {
		return "", nil
	}
	secret, err := cluster.Secrets(namespace).Get(ctx, from.Secret, meta.GetOptions{})
	if err != nil {
		return "", fmt.Errorf("its token cannot be read: %w", err)
	}
	key := cmp.Or(from.Key, "token")
	token := strings.TrimSpace(string(secret.Data[key]))
	if token == "" {
		return "", fmt.Errorf("the Secret %s has no token under the key %s", from.Secret, key)
	}
	return token, nil
}

func connect(
	ctx context.Context, cluster *kube.Cluster, namespace string, server release.Prometheus, token string,
) (_ prometheus.API, disconnect func(), _ error) {
	authorities, err := pem.Authorities(server.CABundle)
	if err != nil {
		return nil, nil, err
	}
	transport := cluster.Caller.Transport()
	transport.TLSClientConfig.RootCAs = cmp.Or(authorities, transport.TLSClientConfig.RootCAs)
	transport.DisableKeepAlives = true
	disconnect = func() {}
	if server.Service != nil {
		service := *server.Service
		service.Namespace = cmp.Or(service.Namespace, namespace)
		address := url.URL{Scheme: "http"}
		if authorities != nil {
			address.Scheme = "https"
		}
		address.Host, disconnect, err = cluster.Reach(ctx, transport, service)
		if err != nil {
			return nil, nil, err
		}
		server.URL = address.String()
	}
	// A redirect is not followed, since the token would go along.
	client := &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	if token != "" {
		client.Transport = k8stransport.NewBearerAuthRoundTripper(token, transport)
	}
	made, err := api.NewClient(api.Config{Address: server.URL, Client: client})
	if err != nil {
		disconnect()
		return nil, nil, err
	}
	return prometheus.NewAPI(wholeAnswers{made}), disconnect, nil
}

// explain leaves out all that differs from one try to the next, and anything but a Prometheus' own words.
func explain(err error, mask text.Mask) error {
	answer, hasAnswered := errors.AsType[*prometheus.Error](err)
	network, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, errPartial):
		return err
	case hasAnswered && answer.Type == prometheus.ErrBadData:
		return fmt.Errorf("%w: %s", errBadQuery, mask.Line(answer.Msg, 300))
	case hasAnswered && answer.Type == prometheus.ErrBadResponse:
		return errors.New("the server's answer is not that of a Prometheus")
	case hasAnswered:
		return fmt.Errorf("the server has failed the query: %s", mask.Line(answer.Msg, 300))
	case strings.Contains(err.Error(), "unexpected value type"): // the client has no type for that error
		return fmt.Errorf("%w: it must give a number or an instant vector, and not a text", errBadQuery)
	case isNetwork:
		return fmt.Errorf("the server does not answer: %w", network.Err)
	default:
		return fmt.Errorf("the server does not answer: %s", mask.Line(err.Error(), 300))
	}
}

func seriesOf(value model.Value) (all []metric.Series, _ error) {
	switch value := value.(type) {
	case *model.Scalar:
		return []metric.Series{{Value: float64(value.Value)}}, nil
	case model.Vector:
		for _, sample := range value {
			if sample.Histogram != nil {
				return nil, fmt.Errorf("%w: it gives a histogram, and must give numbers", errBadQuery)
			}
			series := metric.Series{Value: float64(sample.Value)}
			if len(value) > 1 {
				series.Labels = text.Line(sample.Metric.String(), 60)
			}
			all = append(all, series)
		}
		return all, nil
	}
	return nil, fmt.Errorf("%w: it must give a number or an instant vector, and not a range or a text", errBadQuery)
}
