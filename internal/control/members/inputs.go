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
	"github.com/belay/belay/internal/temporal/enginedir"
)

// Inputs finds the layers of input that a request names: in the request itself or, for the embedded engine, in its
// folder.
type Inputs struct {
	// EngineDir is empty in a production worker.
	EngineDir enginedir.Dir
	// Sources keeps the remote sources that were fetched, by their pin.
	Sources *lru.Cache[string, *bundle.Source]
}

// fixes are the request's, each with its data.
func (in Inputs) fixes(request fleet.SyncRequest) ([]run.FleetFix, error) {
	fixes := slices.Clone(request.Fixes)
	for i, fix := range fixes {
		packed, err := in.packed(request.Membership.Name, fix.InputLayer)
		if err != nil {
			return nil, err
		}
		fixes[i].InputLayer = run.InputLayer{Digest: packed.Digest, Data: packed.Data}
	}
	return fixes, nil
}

// file is the source, and the file's values for this member.
func (in Inputs) file(ctx context.Context, cluster *kube.Cluster, request fleet.SyncRequest) (*bundle.Input, error) {
	input, err := in.unpacked(request.Membership.Name, request.Shared)
	if err != nil {
		return nil, err
	}
	own, err := in.unpacked(request.Membership.Name, request.Own)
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
	whole, err := source.Input(ctx, cluster, input.Source, spec)
	if err != nil {
		return nil, err
	}
	whole.Notify = input.Notify
	return whole, nil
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

func (in Inputs) unpacked(fleetName string, layer run.InputLayer) (*bundle.Input, error) {
	packed, err := in.packed(fleetName, layer)
	if err != nil {
		return nil, err
	}
	return bundle.Unpack[bundle.Input](packed)
}

func (in Inputs) packed(fleetName string, layer run.InputLayer) (bundle.Packed, error) {
	if layer.Digest == "" {
		return bundle.Pack(&bundle.Input{Values: layer.Values})
	}
	if layer.Data != nil || in.EngineDir == "" {
		return bundle.Packed{Digest: layer.Digest, Data: layer.Data}, nil
	}
	data, err := enginedir.FleetFiles{Dir: in.EngineDir, Fleet: fleetName}.Get(layer.Digest)
	if err != nil {
		return bundle.Packed{}, trouble.Bad("the engine no longer has the fleet's input; apply the file again")
	}
	return bundle.Packed{Digest: layer.Digest, Data: data}, nil
}
