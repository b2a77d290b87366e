package resource

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/release"
)

// Input is a chart with its values. A release gets a run when its input changes, and not when what that renders does,
// so a chart that renders random values is deployed once.
type Input struct {
	Chart
	Values
}

// Chart is one version of a chart.
type Chart struct {
	// Pin is the digest of its files, and Files gets those.
	Pin   string
	Files func() (*bundle.Source, error)
	// Name and Version are those in its Chart.yaml.
	Name, Version string
}

// NewChart is the chart that has these files.
func NewChart(files *bundle.Source) Chart {
	var metadata chart.Metadata
	if at := slices.IndexFunc(files.Files, func(file bundle.File) bool { return file.Name == "Chart.yaml" }); at >= 0 {
		_ = yaml.Unmarshal(files.Files[at].Data, &metadata) // a run reports what is wrong with it
	}
	get := func() (*bundle.Source, error) { return files, nil }
	return Chart{Pin: files.Pin(), Files: get, Name: metadata.Name, Version: metadata.Version}
}

// NewCompressedChart is NewChart for one that is kept for long. It gives the size that it takes too.
func NewCompressedChart(files *bundle.Source) (_ Chart, size int, _ error) {
	packed, err := bundle.Pack(&bundle.Input{Source: files})
	compressed := NewChart(files)
	compressed.Files = func() (*bundle.Source, error) {
		input, err := bundle.Unpack[bundle.Input](packed)
		if err != nil {
			return nil, err
		}
		return input.Source, nil
	}
	return compressed, len(packed.Data), err
}

// Values are all of a resource's values, merged.
type Values struct {
	Merged release.Values
	// Sensitive are the texts that came from Secrets.
	Sensitive []string
	// public has the files of values that came from no Secret.
	public []release.Values
}

// Digest identifies the input. It stays out of the status, since a weak password could be guessed from it.
func (in Input) Digest() string { return manifest.Digest(in.Pin, in.Merged) }

// PublicID identifies all of the input but what came from Secrets.
func (in Input) PublicID() string { return manifest.Digest(in.Pin, in.public) }

func (in Input) bundled() (*bundle.Input, error) {
	files, err := in.Files()
	return &bundle.Input{Source: files, Values: in.Merged, Sensitive: slices.Clone(in.Sensitive)}, err
}

// Reader reads the objects that a resource refers to.
type Reader struct {
	Cluster *kube.Cluster
	// Beside, if set, finds a Secret or a ConfigMap that takes the place of the cluster's. It gives nil if there is
	// none.
	Beside func(kind, namespace, name string) (map[string][]byte, error)
	// Upcoming are objects that the cluster is about to get. They come after those of Beside.
	Upcoming []manifest.Object
}

// Values reads valuesFrom, and lays the spec's own values on top.
func (reader Reader) Values(ctx context.Context, r *v1alpha1.BelayRelease) (Values, error) {
	values := Values{Merged: release.Values{}}
	for _, from := range r.Spec.ValuesFrom {
		if err := values.add(ctx, reader, r.Namespace, from); err != nil {
			return Values{}, fmt.Errorf("reading valuesFrom: %w", err)
		}
	}
	if r.Spec.Values == nil {
		return values, nil
	}
	var own release.Values // its numbers become floats, as those of a values file do in Helm
	if err := json.Unmarshal(r.Spec.Values.Raw, &own); err != nil {
		return Values{}, trouble.Bad("values must be a map of keys, such as `replicas: 2`")
	}
	values.public = append(values.public, own)
	values.Merged = source.Merge(values.Merged, own)
	return values, nil
}

func (v *Values) add(ctx context.Context, reader Reader, namespace string, from v1alpha1.ValuesFrom) error {
	key := cmp.Or(from.Key, "values.yaml")
	label := from.Kind + "/" + string(from.Name)
	files, err := reader.files(ctx, from.Kind, namespace, string(from.Name))
	file, hasKey := files[key]
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		return err
	case !hasKey && from.Optional:
		return nil
	case err != nil:
		return missing("valuesFrom names %s, which is not in the namespace %s", label, namespace)
	case !hasKey:
		return missing("valuesFrom names the key %s of %s, which has no such key", key, label)
	}
	layer, err := source.ParseValues(label+"/"+key, file)
	isSecret := from.Kind == "Secret"
	switch {
	case err != nil && isSecret: // a parser's error can quote the file
		return trouble.Bad("the key %s of %s is not a valid values file", key, label)
	case err != nil:
		return trouble.Bad("%v", err)
	case isSecret:
		v.Sensitive = append(v.Sensitive, source.TextsIn(layer)...)
	default:
		v.public = append(v.public, layer)
	}
	v.Merged = source.Merge(v.Merged, layer)
	return nil
}

// files are the keys of a Secret or a ConfigMap.
func (reader Reader) files(ctx context.Context, kind, namespace, name string) (map[string][]byte, error) {
	if reader.Beside != nil {
		if files, err := reader.Beside(kind, namespace, name); files != nil || err != nil {
			return files, err
		}
	}
	ref := object.Ref{APIVersion: "v1", Kind: kind, Namespace: namespace, Name: name}
	for _, o := range slices.Backward(reader.Upcoming) {
		if manifest.RefOf(o) == ref {
			return KeysOf(o.Object)
		}
	}
	if kind == "Secret" {
		secret, err := reader.Cluster.Secrets(namespace).Get(ctx, name, meta.GetOptions{})
		if err != nil {
			return nil, err
		}
		return secret.Data, nil
	}
	config, err := reader.Cluster.Typed.CoreV1().ConfigMaps(namespace).Get(ctx, name, meta.GetOptions{})
	if err != nil {
		return nil, err
	}
	return joinKeys(config.BinaryData, config.Data), nil
}

// KeysOf gives the files in the manifest of a Secret or a ConfigMap.
func KeysOf(fields map[string]any) (map[string][]byte, error) {
	var secret core.Secret
	var config core.ConfigMap
	switch decode := runtime.DefaultUnstructuredConverter.FromUnstructured; { // its error can quote a value
	case fields["kind"] == "Secret" && decode(fields, &secret) == nil:
		return joinKeys(secret.Data, secret.StringData), nil
	case fields["kind"] == "ConfigMap" && decode(fields, &config) == nil:
		return joinKeys(config.BinaryData, config.Data), nil
	default:
		return nil, trouble.Bad("this is not a valid %v", fields["kind"])
	}
}

func joinKeys(binary map[string][]byte, texts map[string]string) map[string][]byte {
	files := map[string][]byte{}
	maps.Copy(files, binary)
	for key, content := range texts {
		files[key] = []byte(content)
	}
	return files
}

// missing is the trouble of an object that may be applied a moment after the resource that names it.
func missing(format string, args ...any) error {
	return trouble.New(trouble.MayHeal, "NotFound", format, args...)
}
