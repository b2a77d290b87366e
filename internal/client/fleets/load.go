package fleets

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/client/fleetfile"
	"github.com/belay/belay/internal/kube/yamlfile"
	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/release"
)

func readFile(path string) (*fleetfile.File, error) {
	opened, err := os.Open(path)
	if err != nil {
		return nil, trouble.Bad("reading the fleet file: %v", err)
	}
	defer opened.Close()
	data, err := yamlfile.Read(path, opened)
	var file *fleetfile.File
	if err == nil {
		file, err = fleetfile.Parse(path, data)
	}
	if err != nil {
		return nil, trouble.Bad("%v", err)
	}
	return file, nil
}

// loading turns a fleet file into the state of a new rollout. Paths in the file are relative to it.
type loading struct {
	*Client
	file  *fleetfile.File
	dir   string
	state *fleet.State
}

func (c *Client) load(ctx context.Context, path string) (*fleet.State, error) {
	file, err := readFile(path)
	if err != nil {
		return nil, err
	}
	l := loading{c, file, filepath.Dir(path), &fleet.State{Name: file.Name, Release: file.Release, Rules: file.Rules(), Access: map[string]fleet.Access{}}}
	if err = l.members(); err == nil {
		err = l.input(ctx)
	}
	if err != nil {
		return nil, trouble.Bad("%v", err)
	}
	return l.state, nil
}

func (l loading) members() error {
	places := map[[2]string]string{}
	for i, given := range l.file.Targets {
		target := fleet.Target{
			Name: given.Name, Namespace: cmp.Or(given.Namespace, l.file.Namespace, l.Namespace), Context: given.Context, TaskQueue: given.TaskQueue,
			CreateNamespace: given.CreateNamespace || l.file.CreateNamespace, ValuesFrom: slices.Concat(l.file.ValuesFrom, given.ValuesFrom),
		}
		cluster, err := l.place(i, &target)
		if err != nil {
			return err
		}
		if other, taken := places[[2]string{cluster, target.Namespace}]; taken {
			return l.file.TargetErrorf(i, "name", "duplicate target: %s and %s are both namespace %s of the same cluster", other, target.Name, target.Namespace)
		}
		places[[2]string{cluster, target.Namespace}] = target.Name
		l.state.Members = append(l.state.Members, fleet.Member{Target: target})
	}
	return nil
}

// place fills in how a target is reached, and names its cluster.
func (l loading) place(i int, target *fleet.Target) (string, error) {
	switch external := l.isExternal(); {
	case external && target.Context != "":
		return "", l.file.TargetErrorf(i, "context", "with an external Temporal, a target is reached through its cluster's worker: name its taskQueue, and not a context")
	case external:
		target.TaskQueue, target.Namespace = cmp.Or(target.TaskQueue, l.taskQueue()), cmp.Or(target.Namespace, "default")
		return target.TaskQueue, nil
	case target.TaskQueue != "":
		return "", l.file.TargetErrorf(i, "taskQueue", "a target that is reached by taskQueue needs an external Temporal: add --temporal-address")
	}
	contexts, err := l.contexts()
	if err != nil {
		return "", err
	}
	target.Context = cmp.Or(target.Context, contexts.Current())
	target.Namespace = cmp.Or(target.Namespace, contexts.Namespace(target.Context))
	cluster, err := l.cluster(target.Context)
	if err != nil {
		return "", l.file.TargetErrorf(i, "context", "%v", err)
	}
	l.state.Access[target.Context] = fleet.Access{Server: cluster.Name()}
	return cluster.Name(), nil
}

func (l loading) input(ctx context.Context) (err error) {
	s, shared := l.state, &bundle.Input{}
	if shared.Values, err = l.values(l.file.Settings); err != nil {
		return l.file.Lines.Errorf([]any{"valuesFiles"}, "%v", err)
	}
	fetched, err := l.source(ctx)
	if err != nil {
		return l.file.Lines.Errorf([]any{"source"}, "%v", err)
	}
	if s.Pin = fetched.Pin(); !l.isExternal() {
		shared.Source, shared.Notify = fetched, l.Notify
	}
	s.Common = manifest.Digest(s.Release, s.Pin, shared.Values)
	if s.Shared, err = layerOf(shared); err != nil {
		return err
	}
	var files []string
	for i, given := range l.file.Targets {
		m := &s.Members[i]
		own, err := l.values(given.Settings)
		if err == nil && len(own) > 0 {
			m.Own, err = layerOf(&bundle.Input{Values: own})
		}
		if err != nil {
			return l.file.TargetErrorf(i, "valuesFiles", "%v", err)
		}
		m.File = manifest.Digest(s.Common, own, m.ValuesFrom)[:16]
		files = append(files, m.Name, m.Namespace, m.File)
	}
	s.Digest = manifest.Digest(files, s.Rules.Waves, s.Rules.ApproveWaves, s.Rules.Soak)
	return nil
}

func layerOf(input *bundle.Input) (fleet.Layer, error) {
	packed, err := bundle.Pack(input)
	return fleet.Layer{Digest: packed.Digest, Data: packed.Data}, err
}

func (l loading) beside(path string) string {
	if filepath.IsAbs(path) || strings.Contains(path, "://") {
		return path
	}
	return filepath.Join(l.dir, path)
}

func (l loading) values(settings fleetfile.Settings) (release.Values, error) {
	var flags source.ValueFlags
	for _, name := range settings.ValuesFiles {
		flags.ValueFiles = append(flags.ValueFiles, l.beside(name))
	}
	values, err := source.Values(flags, strings.NewReader(""))
	return source.Merge(values, settings.Values), err
}

func (l loading) source(ctx context.Context) (*bundle.Source, error) {
	from := l.file.Source
	from.Fetch = l.Fetch
	if l.isExternal() && !source.IsRemote(from) {
		return nil, fmt.Errorf("workers fetch the source themselves, so it must be an oci:// or http(s):// address, or a chart with its repo")
	}
	if _, err := os.Stat(l.beside(from.Ref)); from.Repo == "" && (err == nil || strings.HasPrefix(from.Ref, ".")) {
		from.Ref = l.beside(from.Ref)
		if !filepath.IsAbs(from.Ref) && !strings.HasPrefix(from.Ref, ".") {
			from.Ref = "./" + from.Ref // or it could pass for REPO/NAME
		}
	}
	fetched, err := l.Loader.Load(ctx, from)
	if err == nil && l.isExternal() {
		l.state.Source = source.Exact(from, fetched)
	}
	return fetched, err
}
