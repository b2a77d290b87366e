package resource

import (
	"cmp"
	"context"
	"fmt"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/util/text"
)

// Locate says where the resource's chart is published. It reads the login, or Flux's source object.
func (reader Reader) Locate(ctx context.Context, r *v1alpha1.BelayRelease) (source.Published, error) {
	from := r.Spec.Source
	switch {
	case from.Path != "":
		return source.Published{}, trouble.Bad("source.path is a local chart, which only belay apply can read")
	case from.FluxRef != nil:
		artifact, err := readArtifact(ctx, reader.Cluster, r)
		return source.Published{Artifact: artifact}, err
	}
	published := source.Published{Repo: from.Repo, Chart: from.Chart, Version: from.Version, PlainHTTP: from.PlainHTTP}
	if from.SecretRef == nil {
		return published, nil
	}
	keys, err := reader.files(ctx, "Secret", r.Namespace, string(from.SecretRef.Name))
	if apierrors.IsNotFound(err) {
		return published, missing("source.secretRef names Secret/%s, which is not in the namespace %s",
			from.SecretRef.Name, r.Namespace)
	}
	if err != nil {
		return published, fmt.Errorf("reading source.secretRef: %w", err)
	}
	published.Login, err = loginIn(string(from.SecretRef.Name), keys)
	return published, err
}

// loginIn reads the keys that Flux's sources read.
func loginIn(name string, keys map[string][]byte) (source.Login, error) {
	login := source.Login{
		Username:     string(keys[core.BasicAuthUsernameKey]),
		Password:     string(keys[core.BasicAuthPasswordKey]),
		DockerConfig: keys[core.DockerConfigJsonKey],
		CA:           keys["ca.crt"],
		Certificate:  keys[core.TLSCertKey],
		Key:          keys[core.TLSPrivateKeyKey],
	}
	if login.Password == "" && len(login.DockerConfig)+len(login.CA)+len(login.Certificate) == 0 {
		return login, trouble.Bad("Secret/%s has no login: it needs the keys username and password, "+
			".dockerconfigjson, ca.crt, or tls.crt and tls.key", name)
	}
	return login, nil
}

// FluxSource is the object that the resource's fluxRef names, at an API version that the cluster serves.
func FluxSource(ctx context.Context, cluster *kube.Cluster, r *v1alpha1.BelayRelease) (object.Ref, error) {
	given := r.Spec.Source.FluxRef
	ref := object.Ref{
		APIVersion: "source.toolkit.fluxcd.io/v1", Kind: given.Kind, Namespace: r.Namespace, Name: string(given.Name),
	}
	for _, discover := range []func(context.Context) (*kube.Catalog, error){cluster.RecentCatalog, cluster.Discover} {
		catalog, err := discover(ctx)
		if err != nil {
			return ref, err
		}
		if served, isServed := catalog.Served(ref); isServed {
			return served, nil
		}
	}
	return ref, missing("source.fluxRef names a %s, and Flux's source-controller is not installed", given.Kind)
}

func readArtifact(ctx context.Context, cluster *kube.Cluster, r *v1alpha1.BelayRelease) (*source.Artifact, error) {
	ref, err := FluxSource(ctx, cluster, r)
	if err != nil {
		return nil, err
	}
	live, err := cluster.Get(ctx, ref)
	if err != nil {
		return nil, fmt.Errorf("reading source.fluxRef: %w", err)
	}
	if live == nil {
		return nil, missing("source.fluxRef names %s, which is not in the namespace %s",
			ref.Label(r.Namespace), r.Namespace)
	}
	artifact, err := artifactOf(live)
	artifact.Path = r.Spec.Source.FluxRef.Path
	return &artifact, err
}

// artifactOf refuses that of a source which is not ready at its present generation. It may be from another branch, or
// from before its signature had to be checked.
func artifactOf(live manifest.Object) (source.Artifact, error) {
	artifact := source.Artifact{
		URL:    manifest.String(live.Object, "status", "artifact", "url"),
		Digest: manifest.String(live.Object, "status", "artifact", "digest"),
	}
	var ready, stalled map[string]any
	for _, condition := range manifest.Maps(live.Object, "status", "conditions") {
		switch condition["type"] {
		case "Ready":
			ready = condition
		case "Stalled":
			stalled = condition
		}
	}
	label := live.GetKind() + "/" + live.GetName()
	isCurrent := manifest.Map(live.Object, "status")["observedGeneration"] == live.GetGeneration()
	why := text.Line(manifest.String(ready, "message"), 500)
	switch {
	case isCurrent && stalled["status"] == "True":
		return artifact, trouble.New(trouble.BadInput, source.ReasonUnavailable, "%s has failed: %s", label, why)
	case ready["status"] == "False":
		return artifact, trouble.New(trouble.Transient, "SourceNotReady", "%s is not ready: %s", label, why)
	case !isCurrent || artifact.URL == "":
		return artifact, trouble.New(trouble.Transient, "SourceNotReady", "%s is not ready: %s",
			label, cmp.Or(why, "it has no artifact yet"))
	default:
		return artifact, nil
	}
}
