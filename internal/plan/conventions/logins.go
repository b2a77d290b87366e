package conventions

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	core "k8s.io/api/core/v1"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/util/logs"
)

// logins finds pull secrets as a kubelet would, once the release's own objects are applied.
type logins struct {
	cluster *kube.Cluster
	objects []manifest.Object
}

func (l logins) find(ctx context.Context, registry string, w *workload) authn.Authenticator {
	for _, named := range l.pullSecretsOf(ctx, w) {
		byAddress, err := l.pullSecret(ctx, w.object.GetNamespace(), manifest.String(named, "name"))
		logs.Dropped(ctx, "reading a pull secret", err)
		for address, login := range byAddress {
			if isRegistry(address, registry) {
				return authn.FromConfig(login)
			}
		}
	}
	return authn.Anonymous
}

// pullSecretsOf names the pod's own, and then those of its service account.
func (l logins) pullSecretsOf(ctx context.Context, w *workload) []map[string]any {
	name := cmp.Or(manifest.String(w.template, "spec", "serviceAccountName"), "default")
	account, err := l.get(ctx, "ServiceAccount", w.object.GetNamespace(), name)
	logs.Dropped(ctx, "reading a service account's pull secrets", err)
	own := manifest.Maps(w.template, "spec", "imagePullSecrets")
	return slices.Concat(own, manifest.Maps(account, "imagePullSecrets"))
}

// get is an object's fields, or nil.
func (l logins) get(ctx context.Context, kind, namespace, name string) (map[string]any, error) {
	ref := object.Ref{APIVersion: "v1", Kind: kind, Namespace: namespace, Name: name}
	for _, o := range l.objects {
		if manifest.RefOf(o) == ref {
			return o.Object, nil
		}
	}
	live, err := l.cluster.Get(ctx, ref)
	if live == nil {
		return nil, err
	}
	return live.Object, nil
}

// pullSecret reads a Secret's logins, by the address of their registry.
func (l logins) pullSecret(ctx context.Context, namespace, name string) (map[string]authn.AuthConfig, error) {
	secret, err := l.get(ctx, "Secret", namespace, name)
	if err != nil {
		return nil, err
	}
	const key = core.DockerConfigJsonKey
	data, _ := base64.StdEncoding.DecodeString(manifest.String(secret, "data", key)) // the next decoder judges it
	var file struct {
		Auths map[string]authn.AuthConfig `json:"auths"`
	}
	if json.Unmarshal([]byte(cmp.Or(manifest.String(secret, "stringData", key), string(data))), &file) != nil {
		// The decoder's own error may quote a password.
		return nil, fmt.Errorf("there is no Secret %s with a valid %s", name, key)
	}
	return file.Auths, nil
}

// isRegistry reports whether an address in a pull secret, which may be a URL, means the registry.
func isRegistry(address, registry string) bool {
	address = strings.TrimPrefix(address, "https://")
	address = strings.TrimPrefix(address, "http://")
	host, _, _ := strings.Cut(address, "/")
	parsed, err := name.NewRegistry(host)
	return err == nil && parsed.RegistryStr() == registry
}
