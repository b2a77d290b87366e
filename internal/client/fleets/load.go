package fleets

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/client/fleetfile"
	"github.com/belay/belay/internal/kube/yamlfile"
	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/internal/plan/verifyfile"
	"github.com/belay/belay/internal/rules/clusterid"
	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

func readFile(path string) (*fleetfile.File, error) {
	opened, err := os.Open(path)
	if err != nil {
		return nil, trouble.Bad("reading the fleet file: %v", err)
	}
	defer opened.Close()
	data, err := yamlfile.Read(path, opened)
	if err != nil {
		return nil, trouble.Bad("%v", err)
	}
	file, err := fleetfile.Parse(path, data)
	if err != nil {
		return nil, trouble.Bad("%v", err)
	}
	return file, nil
}

// loading turns a fleet file into the state of a new rollout.
type loading struct {
	*Client
	file *fleetfile.File
	// dir is the file's folder. Paths in the file are relative to it.
	dir   string
	state *fleet.State
}

// loaded is a file that has been read. Its home is nil with an external Temporal.
type loaded struct {
	state     *fleet.State
	home      *home
	namesHome bool
}

func (c *Client) load(ctx context.Context, path string) (*loaded, error) {
	file, err := readFile(path)
	if err != nil {
		return nil, err
	}
	state := &fleet.State{
		Format:  fleet.Format,
		Name:    file.Name,
		Release: file.Release,
		Rules:   file.Rules(),
		Access:  map[string]fleet.Access{},
	}
	l := loading{Client: c, file: file, dir: filepath.Dir(path), state: state}
	if err := l.addMembers(); err != nil {
		return nil, trouble.Bad("%v", err)
	}
	at, err := l.addHome(ctx)
	if err != nil {
		return nil, trouble.Bad("%v", err)
	}
	l.identifyClusters(ctx)
	if err := l.checkDistinct(); err != nil {
		return nil, trouble.Bad("%v", err)
	}
	if err := l.addVerification(); err != nil {
		return nil, trouble.Bad("%v", err)
	}
	if err := l.addSharedInput(ctx); err != nil {
		return nil, trouble.Bad("%v", err)
	}
	if err := l.addOwnInputs(); err != nil {
		return nil, trouble.Bad("%v", err)
	}
	return &loaded{state: state, home: at, namesHome: file.Home != nil}, nil
}

func (l loading) addHome(ctx context.Context) (*home, error) {
	at, err := l.homeIn(ctx, l.file)
	if err != nil {
		return nil, l.file.Lines.Errorf([]any{"home"}, "%v", err)
	}
	if at == nil {
		return nil, nil
	}
	first := l.state.Members[0]
	isFirsts := at.Context == first.Context && at.Namespace == first.Namespace
	l.state.Home.FleetHome = at.FleetHome
	l.state.Home.CreateNamespace = l.file.CreateNamespace || isFirsts && first.CreateNamespace
	l.state.Access[at.Context] = at.access
	return at, nil
}

func (l loading) addMembers() error {
	for i, given := range l.file.Targets {
		target := fleet.Target{
			Name:            given.Name,
			Namespace:       cmp.Or(given.Namespace, l.file.Namespace, l.Namespace),
			Context:         given.Context,
			TaskQueue:       given.TaskQueue,
			CreateNamespace: given.CreateNamespace || l.file.CreateNamespace,
			ValuesFrom:      slices.Concat(l.file.ValuesFrom, given.ValuesFrom),
		}
		locate := l.locateByContext
		if l.isExternal {
			locate = l.locateByTaskQueue
		}
		if err := locate(i, &target); err != nil {
			return err
		}
		l.state.Members = append(l.state.Members, fleet.Member{Target: target})
	}
	return nil
}

// locateByTaskQueue fills in how a target is reached from an external Temporal.
func (l loading) locateByTaskQueue(i int, target *fleet.Target) error {
	if target.Context != "" {
		return l.file.TargetErrorf(i, "context", "with an external Temporal, "+
			"a target is reached through its cluster's worker: name its taskQueue, and not a context")
	}
	target.TaskQueue = cmp.Or(target.TaskQueue, l.Temporal.TaskQueue, run.TaskQueue)
	target.Namespace = cmp.Or(target.Namespace, "default")
	return nil
}

// locateByContext fills in how a target is reached from the embedded engine.
func (l loading) locateByContext(i int, target *fleet.Target) error {
	if target.TaskQueue != "" {
		return l.file.TargetErrorf(i, "taskQueue",
			"a target that is reached by taskQueue needs an external Temporal: add --temporal-address")
	}
	contexts, err := l.contexts()
	if err != nil {
		return err
	}
	target.Context = cmp.Or(target.Context, contexts.Current())
	target.Namespace = cmp.Or(target.Namespace, contexts.Namespace(target.Context))
	cluster, err := l.cluster(target.Context)
	if err != nil {
		return l.file.TargetErrorf(i, "context", "%v", err)
	}
	l.state.Access[target.Context] = accessTo(cluster, clusterid.ID{})
	return nil
}

// identifyClusters pins each context to the cluster that answers there now.
func (l loading) identifyClusters(ctx context.Context) {
	for name, cluster := range l.pinnedClusters(ctx, l.state) {
		l.state.Access[name] = accessTo(cluster, l.idOf(ctx, cluster))
	}
}

// checkDistinct refuses two targets that are one release.
func (l loading) checkDistinct() error {
	type place struct{ cluster, taskQueue, namespace string }
	taken := map[place]string{}
	for i, m := range l.state.Members {
		access := l.state.Access[m.Context]
		at := place{cmp.Or(access.Cluster.String(), access.Endpoint), m.TaskQueue, m.Namespace}
		if other, isTaken := taken[at]; isTaken {
			return l.file.TargetErrorf(i, "name",
				"duplicate target: %s and %s are both namespace %s of the same cluster", other, m.Name, m.Namespace)
		}
		taken[at] = m.Name
	}
	return nil
}

// addVerification is in no digest: a member is not deployed again for a change in how it is judged.
func (l loading) addVerification() (err error) {
	given := l.file.Verifying
	v := &l.state.Verification
	*v = release.Verification{
		Test:      given.Test,
		Soak:      given.Soak,
		Checks:    given.Checks.List,
		Readiness: given.Readiness.List,
	}
	if given.Checks.Path != "" {
		v.Checks, err = verifyfile.Checks(l.besideFile(given.Checks.Path))
		if err != nil {
			return l.file.Lines.Errorf([]any{"checks"}, "%v", err)
		}
	}
	if given.Readiness.Path != "" {
		v.Readiness, err = verifyfile.Rules(l.besideFile(given.Readiness.Path))
		if err != nil {
			return l.file.Lines.Errorf([]any{"readiness"}, "%v", err)
		}
	}
	return nil
}

// addSharedInput reads what the file gives to every member. Workers of an external Temporal fetch the source
// themselves.
func (l loading) addSharedInput(ctx context.Context) error {
	shared, err := l.values(l.file.Settings)
	if err != nil {
		return l.file.Lines.Errorf([]any{"valuesFiles"}, "%v", err)
	}
	from, err := l.sourceRef()
	if err != nil {
		return l.file.Lines.Errorf([]any{"source"}, "%v", err)
	}
	fetched, err := l.Loader.Load(ctx, from)
	if err != nil {
		return l.file.Lines.Errorf([]any{"source"}, "%v", err)
	}
	state := l.state
	if l.isExternal {
		state.Source = source.Exact(from, fetched)
	} else {
		shared.Source = fetched
		shared.Notify = l.Notify
	}
	state.Pin = fetched.Pin()
	state.Common = manifest.Digest(state.Release, state.Pin, shared.Values)
	state.Chart = chartOf(fetched)
	state.Shared, err = layerOf(shared)
	state.KeepInput(&state.Shared)
	return err
}

// chartOf names a chart as Helm does. It is empty for any other source.
func chartOf(fetched *bundle.Source) string {
	for _, file := range fetched.Files {
		var chart struct{ Name, Version string }
		if fetched.Chart && file.Name == "Chart.yaml" && yaml.Unmarshal(file.Data, &chart) == nil {
			return text.Line(chart.Name+"-"+chart.Version, 200)
		}
	}
	return ""
}

// addOwnInputs reads what the file gives to each member alone, and makes the digests that tell a later file's changes.
func (l loading) addOwnInputs() error {
	state := l.state
	var identities []string
	for i, given := range l.file.Targets {
		m := &state.Members[i]
		own, err := l.values(given.Settings)
		if err == nil && len(own.Values) > 0 {
			m.Own, err = layerOf(own)
			state.KeepInput(&m.Own)
		}
		if err != nil {
			return l.file.TargetErrorf(i, "valuesFiles", "%v", err)
		}
		m.File = manifest.Digest(state.Common, own.Values, m.ValuesFrom)[:16]
		identities = append(identities, m.Name, m.Namespace, m.File)
	}
	state.Digest = manifest.Digest(identities, state.Rules.Waves, state.Rules.ApproveWaves, state.Rules.Soak)
	return nil
}

func layerOf(input *bundle.Input) (run.InputLayer, error) {
	packed, err := bundle.Pack(input)
	return run.InputLayer{Digest: packed.Digest, Data: packed.Data}, err
}

// besideFile resolves a path that the file gives.
func (l loading) besideFile(path string) string {
	if filepath.IsAbs(path) || strings.Contains(path, "://") {
		return path
	}
	return filepath.Join(l.dir, path)
}

func (l loading) values(settings fleetfile.Settings) (*bundle.Input, error) {
	var flags source.ValueFlags
	for _, name := range settings.ValuesFiles {
		flags.ValueFiles = append(flags.ValueFiles, l.besideFile(name))
	}
	values, sensitive, err := source.Values(flags, strings.NewReader(""))
	return &bundle.Input{Values: source.Merge(values, settings.Values), Sensitive: sensitive}, err
}

// sourceRef is the file's source as this process finds it.
func (l loading) sourceRef() (release.Source, error) {
	from := l.file.Source
	from.Fetch = l.Fetch
	if l.isExternal && !source.IsRemote(from) {
		return from, errors.New("workers fetch the source themselves, " +
			"so it must be an oci:// or http(s):// address, or a chart with its repo")
	}
	path := l.besideFile(from.Ref)
	_, err := os.Stat(path)
	isLocal := from.Repo == "" && (err == nil || strings.HasPrefix(from.Ref, "."))
	if !isLocal {
		return from, nil
	}
	from.Ref = path
	if !filepath.IsAbs(path) && !strings.HasPrefix(path, ".") {
		from.Ref = "./" + path // or it could pass for REPO/NAME
	}
	return from, nil
}
