package site

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/converge"
	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
)

// inputs finds the data of a task's inputs: in the task, in the cache, or in the fleet's home. It ignores empty
// digests.
func (s Site) inputs(ctx context.Context, task fleet.Task, digests ...string) (map[string][]byte, error) {
	found := map[string][]byte{}
	var lacking []string
	for _, digest := range digests {
		if data, isInline := task.Inputs[digest]; isInline {
			found[digest] = data
		} else if data, isKnown := s.Cache.inputs.Get(cacheKey(task, digest)); isKnown {
			found[digest] = data
		} else if digest != "" {
			lacking = append(lacking, digest)
		}
	}
	if len(lacking) == 0 {
		return found, nil
	}
	fetched := s.fetchInputs(ctx, task, lacking)
	if why := fetched.Error; why != nil && why.Reason == run.ReasonUnreachable { // the fleet then waits for its home
		return nil, fmt.Errorf("%w: the fleet's home did not answer: %s", errNotNow, why.Message)
	} else if why != nil {
		return nil, trouble.Bad("the fleet's chart and values cannot be read from its home: %s", why.Message)
	}
	for _, digest := range lacking {
		data, isStored := fetched.Inputs[digest]
		if !isStored {
			return nil, trouble.Bad("the fleet's home no longer has this chart and these values; apply the file again")
		}
		found[digest] = data
		s.Cache.inputs.Add(cacheKey(task, digest), data)
	}
	return found, nil
}

// cacheKey has the home, so that no fleet's journal can name, or stand in for, the input of another.
func cacheKey(task fleet.Task, what ...string) string {
	return fmt.Sprint(task.Fleet, task.Home.FleetHome, task.Credentials[task.Home.Context], what)
}

// fetchInputs asks once, however many members want the same at a time.
func (s Site) fetchInputs(ctx context.Context, task fleet.Task, digests []string) fleet.Reply {
	var home fleet.Hands = s
	if s.RemoteHome != nil {
		home = s.RemoteHome.Hands
	}
	reply, _, _ := s.Cache.fetches.Do(cacheKey(task, digests...), func() (any, error) {
		return home.AtHome(ctx, fleet.Call{Fleet: task.Fleet, Home: task.Home, Inputs: digests}), nil
	})
	return reply.(fleet.Reply)
}

func (s Site) settings(ctx context.Context, task fleet.Task) (settings fleet.Settings, _ error) {
	inputs, err := s.inputs(ctx, task, task.Settings)
	if err != nil {
		return settings, err
	}
	err = json.Unmarshal(inputs[task.Settings], &settings)
	return settings, err
}

// unpacked is empty for an empty digest.
func (s Site) unpacked(ctx context.Context, task fleet.Task, digest string) (*bundle.Input, error) {
	inputs, err := s.inputs(ctx, task, digest)
	if err != nil || digest == "" {
		return &bundle.Input{}, err
	}
	return bundle.Unpack[bundle.Input](bundle.Packed{Digest: digest, Data: inputs[digest]})
}

// fixes are those that the member is to have, oldest first.
func (o order) fixes(ctx context.Context) (fixes []converge.Fix, _ error) {
	for _, fix := range o.settings.Fixes {
		if !slices.Contains(o.Fixes, fix.ID) {
			continue
		}
		values, err := o.site.unpacked(ctx, o.task, fix.Input)
		if err != nil {
			return nil, err
		}
		values.Values = source.Merge(values.Values, fix.Answer.Values) // a signal's are in its answer
		fixes = append(fixes, converge.Fix{ID: fix.ID, Values: values, Answer: fix.Answer, Confirmed: fix.Confirmed})
	}
	return fixes, nil
}

// base is the source, and the file's values for this member.
func (o order) base(ctx context.Context) (*bundle.Input, error) {
	shared, err := o.site.unpacked(ctx, o.task, o.settings.Shared)
	if err != nil {
		return nil, err
	}
	own, err := o.site.unpacked(ctx, o.task, o.Target.Own)
	if err != nil {
		return nil, err
	}
	if shared.Source == nil {
		shared.Source, err = o.fetchPinned(ctx)
		if err != nil {
			return nil, err
		}
	}
	spec := o.spec()
	spec.Values = source.Merge(shared.Values, own.Values)
	spec.Sensitive = slices.Concat(shared.Sensitive, own.Sensitive)
	return source.Input(ctx, o.member.Runs.Cluster, shared.Source, spec)
}

// fetchPinned fetches a remote source, and makes sure that it is the very one that the other members get.
func (o order) fetchPinned(ctx context.Context) (*bundle.Source, error) {
	sources := o.site.Cache.sources
	if known, found := sources.Get(o.settings.Pin); found {
		return known, nil
	}
	fetched, err := source.FetchRemote(ctx, o.member.Runs.Cluster.Caller.Environment(), o.settings.Source)
	if err != nil {
		return nil, err
	}
	if fetched.Pin() != o.settings.Pin {
		return nil, trouble.Bad("the source has changed since the fleet was applied, and is not used; " +
			"apply the file again to roll the new one out")
	}
	sources.Add(o.settings.Pin, fetched)
	return fetched, nil
}
