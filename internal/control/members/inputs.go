package members

import (
	"context"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/release"
)

// Inputs finds the layers of input that a request names.
type Inputs struct {
	// Get finds the data of a layer that the request has only by its digest.
	Get func(digest string) ([]byte, error)
	// Sources keeps the remote sources that were fetched, by their pin.
	Sources *lru.Cache[string, *bundle.Source]
}

// fixes are the request's, each with its data.
func (in Inputs) fixes(request fleet.SyncRequest) ([]run.FleetFix, error) {
	fixes := slices.Clone(request.Fixes)
	for i, fix := range fixes {
		packed, err := in.packed(fix.InputLayer)
		if err != nil {
			return nil, err
		}
		fixes[i].InputLayer = run.InputLayer{Digest: packed.Digest, Data: packed.Data}
	}
	return fixes, nil
}

// file is the source, and the file's values for this member.
func (in Inputs) file(ctx context.Context, cluster *kube.Cluster, request fleet.SyncRequest) (*bundle.Input, error) {
	input, err := in.unpacked(request.Shared)
	if err != nil {
		return nil, err
	}
	own, err := in.unpacked(request.Own)
	if err != nil {
		return nil, err
	}
	if input.Source == nil {
		input.Source, err = in.fetchPinned(ctx, cluster, request)
		if err != nil {
			return nil, err
		}
	}
	spec := request.Spec
	spec.Values = source.Merge(input.Values, own.Values)
	spec.Sensitive = slices.Concat(input.Sensitive, own.Sensitive)
	return source.Input(ctx, cluster, input.Source, spec)
}

// fetchPinned fetches a remote source, and makes sure that it is the very one that the other members get.
func (in Inputs) fetchPinned(
	ctx context.Context, cluster *kube.Cluster, request fleet.SyncRequest,
) (*bundle.Source, error) {
	if known, found := in.Sources.Get(request.Pin); found {
		return known, nil
	}
	fetched, err := source.FetchRemote(ctx, cluster.Caller.Environment(), request.Spec.Source)
	if err != nil {
		return nil, err
	}
	if fetched.Pin() != request.Pin {
		return nil, trouble.Bad("the source has changed since the fleet was applied, and is not used; " +
			"apply the file again to roll the new one out")
	}
	in.Sources.Add(request.Pin, fetched)
	return fetched, nil
}

func (in Inputs) unpacked(layer run.InputLayer) (*bundle.Input, error) {
	packed, err := in.packed(layer)
	if err != nil {
		return nil, err
	}
	return bundle.Unpack[bundle.Input](packed)
}

func (in Inputs) packed(layer run.InputLayer) (bundle.Packed, error) {
	if layer.Digest == "" {
		return bundle.Pack(&bundle.Input{Values: layer.Values})
	}
	if layer.Data != nil {
		return bundle.Packed{Digest: layer.Digest, Data: layer.Data}, nil
	}
	data, err := in.Get(layer.Digest)
	return bundle.Packed{Digest: layer.Digest, Data: data}, err
}

// Webhook is the one that the file was applied with.
func (in Inputs) Webhook(shared run.InputLayer) (release.Webhook, error) {
	input, err := in.unpacked(shared)
	if err != nil {
		return release.Webhook{}, err
	}
	return input.Notify, nil
}
