package conventions

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/authn/kubernetes"
	"github.com/google/go-containerregistry/pkg/name"
	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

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

// find chooses among the pod's pull secrets by the kubelet's rules, so the login with the longest path wins.
func (l logins) find(ctx context.Context, repository name.Repository, w *workload) (authn.Authenticator, error) {
	var secrets []core.Secret
	for _, named := range l.pullSecretsOf(ctx, w) {
		secret, err := l.pullSecret(ctx, w.object.GetNamespace(), manifest.String(named, "name"))
		logs.Dropped(ctx, "reading a pull secret", err)
		if err == nil {
			secrets = append(secrets, secret)
		}
	}
	keychain, err := kubernetes.NewFromPullSecrets(ctx, secrets)
	if err != nil {
		return nil, err
	}
	return authn.NewMultiKeychain(keychain, underShortName{keychain}).Resolve(repository)
}

// underShortName finds a login for docker.io, which an image's reference spells index.docker.io.
type underShortName struct{ authn.Keychain }

type shortName struct{ authn.Resource }

func (r shortName) String() string {
	return strings.Replace(r.Resource.String(), name.DefaultRegistry, "docker.io", 1)
}

func (k underShortName) Resolve(r authn.Resource) (authn.Authenticator, error) {
	if r.RegistryStr() != name.DefaultRegistry {
		return authn.Anonymous, nil
	}
	return k.Keychain.Resolve(shortName{r})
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

// pullSecret fails for one that the keychain cannot read, so that it does not spoil the others.
func (l logins) pullSecret(ctx context.Context, namespace, name string) (secret core.Secret, _ error) {
	fields, err := l.get(ctx, "Secret", namespace, name)
	if err != nil {
		return secret, err
	}
	stored := (&unstructured.Unstructured{Object: fields}).DeepCopy()
	manifest.FoldStringData(stored)
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, &secret)
	if err == nil {
		_, err = kubernetes.NewFromPullSecrets(ctx, []core.Secret{secret})
	}
	if err != nil || fields == nil { // the decoder's own error may quote a password
		return secret, fmt.Errorf("there is no Secret %s with a valid %s", name, core.DockerConfigJsonKey)
	}
	return secret, nil
}
