package kube

import (
	"context"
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
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/belay/belay/internal/util/logs"
)

// requestTimeout is above the 30 s that an admission webhook may take. Watches end at it too, and are opened again.
const requestTimeout = 45 * time.Second

// Cluster is one identity's clients for one cluster. They share a connection.
type Cluster struct {
	Config   *rest.Config
	Typed    kubernetes.Interface
	Dynamic  dynamic.Interface
	Metadata metadata.Interface
	// Caller is set where the cluster is reached with the credentials of a command on this machine.
	Caller *Credentials
	// InCluster is set in a worker that runs in the cluster, and so can reach its Services.
	InCluster bool

	// skew is how far the API server's clock is ahead of this machine's, as a time.Duration.
	skew    atomic.Int64
	catalog catalogCache
}

// Connect builds the clients. It sends no request.
func Connect(config *rest.Config) (*Cluster, error) {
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
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return responseReader{c, next} })
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("using the kubeconfig's credentials: %w", err)
	}
	protobuf := rest.CopyConfig(config)
	protobuf.ContentType = runtime.ContentTypeProtobuf
	protobuf.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	c.Typed, err = kubernetes.NewForConfigAndClient(protobuf, client)
	if err != nil {
		return nil, err
	}
	c.Dynamic, err = dynamic.NewForConfigAndClient(config, client)
	if err != nil {
		return nil, err
	}
	c.Metadata, err = metadata.NewForConfigAndClient(config, client)
	return c, err
}

// Name is the API server's host and port.
func (c *Cluster) Name() string {
	if parsed, err := url.Parse(c.Config.Host); err == nil && parsed.Host != "" {
		return parsed.Host + parsed.Path
	}
	return c.Config.Host
}

// Now is the API server's time as of its last reply. It is never ahead, and at most a second and a round trip behind.
func (c *Cluster) Now() time.Time { return time.Now().Add(time.Duration(c.skew.Load())) }

// Secrets is where records, journals and bundles live.
func (c *Cluster) Secrets(namespace string) typedcore.SecretInterface {
	return c.Typed.CoreV1().Secrets(namespace)
}

// SecretMetadata lists Secrets without their data.
func (c *Cluster) SecretMetadata(
	ctx context.Context, namespace, selector string,
) ([]meta.PartialObjectMetadata, error) {
	secrets := c.Metadata.Resource(core.SchemeGroupVersion.WithResource("secrets")).Namespace(namespace)
	list, err := secrets.List(ctx, meta.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// Whoami names the caller, and says whether the cluster confirmed the name.
func (c *Cluster) Whoami(ctx context.Context) (name string, confirmed bool) {
	reviews := c.Typed.AuthenticationV1().SelfSubjectReviews()
	review, err := reviews.Create(ctx, &authentication.SelfSubjectReview{}, meta.CreateOptions{})
	if err != nil || review.Status.UserInfo.Username == "" {
		logs.Dropped(ctx, "asking the cluster who the caller is", err)
		return LocalUser(), false
	}
	return review.Status.UserInfo.Username, true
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
