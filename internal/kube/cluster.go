package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/user"
	"sync/atomic"
	"time"

	authentication "k8s.io/api/authentication/v1"
	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	apiwait "k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/retry"
)

// requestTimeout is above the 30 s that an admission webhook may take. Watches end at it too, and are opened again.
const requestTimeout = 45 * time.Second

// Cluster is one identity's clients for one cluster. They share a connection.
type Cluster struct {
	Config   *rest.Config
	Typed    kubernetes.Interface
	Dynamic  dynamic.Interface
	Metadata metadata.Interface
	// Unthrottled is not held back by a client-side rate limit. Nor is ForRenewals, which also has connections of its
	// own, so that no other request can hold up the renewal of a lease.
	Unthrottled, ForRenewals typedcore.SecretsGetter
	// Caller is set where the cluster is reached with the credentials of a command on this machine.
	Caller *Credentials
	// InCluster is set in a worker that runs in the cluster, and so can reach its Services.
	InCluster bool

	// Watcher has no timeout, so its watches last for as long as the API server lets them.
	Watcher metadata.Interface

	// known is unused in a cluster that As has made, which has its parent's.
	known                 server
	parent                *Cluster
	client, renewalClient *http.Client
}

// server is what is known of a cluster, whoever has asked.
type server struct {
	// skew is how far the API server's clock is ahead of this machine's, as a time.Duration.
	skew     atomic.Int64
	catalog  catalogCache
	identity identity
}

func (c *Cluster) server() *server { return &cmp.Or(c.parent, c).known }

// Connect builds the clients. It sends no request.
func Connect(config *rest.Config) (_ *Cluster, err error) {
	config = rest.CopyConfig(config)
	c := &Cluster{Config: config}
	config.Timeout = requestTimeout
	config.UserAgent = "belay"
	config.WarningHandlerWithContext = warningReader{}
	if config.QPS > 0 {
		config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(config.QPS, max(config.Burst, 1))
	} else {
		config.QPS = -1 // the server's priority and fairness does it better
	}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return fence{responseReader{c, next}} })
	c.client, err = rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("using the kubeconfig's credentials: %w", err)
	}
	// With HTTP/1.1, a request that times out closes its connection, and so the next one does not use a dead one.
	forRenewals := rest.CopyConfig(config)
	forRenewals.NextProtos = []string{"http/1.1"}
	c.renewalClient, err = rest.HTTPClientFor(forRenewals)
	if err != nil {
		return nil, err
	}
	return c, c.buildClients()
}

// As is the cluster for an impersonated user. It is cheap, since the two share their connections and their knowledge
// of the cluster.
func (c *Cluster) As(user string) (*Cluster, error) {
	impersonating := func(client *http.Client) *http.Client {
		as := transport.ImpersonationConfig{UserName: user}
		wrapped := transport.NewImpersonatingRoundTripper(as, client.Transport)
		return &http.Client{Transport: wrapped, Timeout: client.Timeout}
	}
	other := &Cluster{
		Config:        rest.CopyConfig(c.Config),
		InCluster:     c.InCluster,
		parent:        cmp.Or(c.parent, c),
		client:        impersonating(c.client),
		renewalClient: impersonating(c.renewalClient),
	}
	other.Config.Impersonate = rest.ImpersonationConfig{UserName: user}
	return other, other.buildClients()
}

func (c *Cluster) buildClients() error {
	protobuf := rest.CopyConfig(c.Config)
	protobuf.ContentType = runtime.ContentTypeProtobuf
	protobuf.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	unthrottled := rest.CopyConfig(protobuf)
	unthrottled.RateLimiter = nil
	unthrottled.QPS = -1
	var errs [6]error
	c.Typed, errs[0] = kubernetes.NewForConfigAndClient(protobuf, c.client)
	c.Dynamic, errs[1] = dynamic.NewForConfigAndClient(c.Config, c.client)
	c.Metadata, errs[2] = metadata.NewForConfigAndClient(c.Config, c.client)
	c.Watcher, errs[3] = metadata.NewForConfigAndClient(c.Config, &http.Client{Transport: c.client.Transport})
	c.Unthrottled, errs[4] = typedcore.NewForConfigAndClient(unthrottled, c.client)
	c.ForRenewals, errs[5] = typedcore.NewForConfigAndClient(unthrottled, c.renewalClient)
	return errors.Join(errs[:]...)
}

// Name is the API server's host and port. Several clusters can have the same: see Identify.
func (c *Cluster) Name() string { return serverName(c.Config.Host) }

// ContextName is the caller's kube context. It is empty in a worker and in the controller.
func (c *Cluster) ContextName() string {
	if c.Caller == nil {
		return ""
	}
	return c.Caller.Context
}

func serverName(address string) string {
	if parsed, err := url.Parse(address); err == nil && parsed.Host != "" {
		return parsed.Host + parsed.Path
	}
	return address
}

// Now is the API server's time as of its last reply. It is never ahead, and at most a second and a round trip behind.
func (c *Cluster) Now() time.Time { return time.Now().Add(time.Duration(c.server().skew.Load())) }

// Secrets is where records, journals and bundles live.
func (c *Cluster) Secrets(namespace string) typedcore.SecretInterface {
	return c.Typed.CoreV1().Secrets(namespace)
}

// ListSecrets lists those that a label selector matches, in a namespace or in all.
func (c *Cluster) ListSecrets(ctx context.Context, namespace, selector string) ([]core.Secret, error) {
	list, err := c.Secrets(namespace).List(ctx, Listing(ctx, selector))
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// SecretMetadata lists Secrets without their data.
func (c *Cluster) SecretMetadata(
	ctx context.Context, namespace, selector string,
) ([]meta.PartialObjectMetadata, error) {
	secrets := c.Metadata.Resource(core.SchemeGroupVersion.WithResource("secrets")).Namespace(namespace)
	list, err := secrets.List(ctx, Listing(ctx, selector))
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// Whoami names the caller, and says whether the cluster confirmed the name.
func (c *Cluster) Whoami(ctx context.Context) (name string, confirmed bool) {
	reviews := c.Typed.AuthenticationV1().SelfSubjectReviews()
	err := RepeatIfUnanswered(func() error {
		review, err := reviews.Create(ctx, &authentication.SelfSubjectReview{}, meta.CreateOptions{})
		if err == nil {
			name = review.Status.UserInfo.Username
		}
		return cmp.Or(ctx.Err(), err)
	})
	if name == "" {
		logs.Dropped(ctx, "asking the cluster who the caller is", err)
		return LocalUser(), false
	}
	return name, true
}

// RepeatIfUnanswered sends an idempotent request a few times, while the cluster fails in a way that may pass.
func RepeatIfUnanswered(request func() error) error {
	mayPass := func(err error) bool { return trouble.Classify(err).MayPass() }
	return retry.OnError(apiwait.Backoff{Steps: 4, Duration: 200 * time.Millisecond, Factor: 2}, mayPass, request)
}

// LocalUser is the name that a caller claims where no cluster confirms one.
func LocalUser() string {
	name := "unknown"
	if local, err := user.Current(); err == nil {
		name = local.Username
	}
	hostname, _ := os.Hostname() // the name is only claimed anyway
	return name + "@" + hostname
}

// EnsureNamespace creates the namespace if it is missing.
func (c *Cluster) EnsureNamespace(ctx context.Context, name string) error {
	namespace := &core.Namespace{ObjectMeta: meta.ObjectMeta{Name: name, Labels: map[string]string{"name": name}}}
	_, err := c.Typed.CoreV1().Namespaces().Create(ctx, namespace, meta.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("creating namespace %s: %w", name, err)
	}
	return nil
}

// IgnoreNotFound turns "not found" into success, for deletions.
func IgnoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
