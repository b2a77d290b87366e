package fleets

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/fleet/fleetfile"
	"github.com/belay/belay/internal/kube/yamlfile"
	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/internal/plan/verifyfile"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/util/parallel"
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

// loading turns a fleet file into the event that applies it.
type loading struct {
	*Client
	file *fleetfile.File
	// dir is the file's folder. Paths in the file are relative to it.
	dir     string
	applied fleet.Applied
	home    home
}

// place finds out where a file's targets and its home are. It does not need the source.
func (c *Client) place(ctx context.Context, path string, file *fleetfile.File) (*loading, error) {
	l := &loading{Client: c, file: file, dir: filepath.Dir(path)}
	l.applied = fleet.Applied{ID: uuid.NewString(), Inputs: map[string][]byte{}, File: fleet.File{
		Name:     file.Name,
		Release:  file.Release,
		Rules:    file.Rules(),
		Clusters: map[string]fleet.Cluster{},
		Notifies: c.isExternal || c.Notify.URL != "", // workers have their own webhook
	}}
	for _, step := range []func(context.Context) error{l.addMembers, l.addHome, l.pinClusters} {
		if err := step(ctx); err != nil {
			return nil, trouble.Bad("%v", err)
		}
	}
	return l, nil
}

// load reads a file, with its source and its values.
func (c *Client) load(ctx context.Context, path string) (*loading, error) {
	file, err := readFile(path)
	if err != nil {
		return nil, err
	}
	l, err := c.place(ctx, path, file)
	if err != nil {
		return nil, err
	}
	for _, step := range []func(context.Context) error{l.addVerification, l.addSharedInput, l.addOwnInputs} {
		if err := step(ctx); err != nil {
			return nil, trouble.Bad("%v", err)
		}
	}
	return l, nil
}

func (l *loading) addHome(ctx context.Context) (err error) {
	l.home, err = l.homeIn(ctx, l.file)
	if err != nil {
		return l.file.Lines.Errorf([]any{"home"}, "%v", err)
	}
	first := l.applied.Targets[0]
	firsts := release.FleetHome{Context: first.Context, TaskQueue: first.TaskQueue, Namespace: first.Namespace}
	l.home.Home.CreateNamespace = l.file.CreateNamespace || l.home.Home.FleetHome == firsts && first.CreateNamespace
	l.applied.File.Home = l.home.Home
	if !l.isExternal {
		l.applied.File.Clusters[l.home.Home.Context] = l.home.Cluster
	}
	return nil
}

func (l *loading) addMembers(context.Context) error {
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
		l.applied.Targets = append(l.applied.Targets, target)
	}
	return nil
}

// locateByTaskQueue fills in how a target is reached from an external Temporal.
func (l *loading) locateByTaskQueue(i int, target *fleet.Target) error {
	if target.Context != "" {
		return l.file.TargetErrorf(i, "context", "with an external Temporal, "+
			"a target is reached through its cluster's worker: name its taskQueue, and not a context")
	}
	target.TaskQueue = cmp.Or(target.TaskQueue, l.Temporal.TaskQueue, run.TaskQueue)
	target.Namespace = cmp.Or(target.Namespace, "default")
	return nil
}

// locateByContext fills in how a target is reached from the embedded engine.
func (l *loading) locateByContext(i int, target *fleet.Target) error {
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
	if _, err := l.cluster(target.Context); err != nil {
		return l.file.TargetErrorf(i, "context", "%v", err)
	}
	l.applied.File.Clusters[target.Context] = fleet.Cluster{}
	return nil
}

// pinClusters ties each context to the cluster that answers there now.
func (l *loading) pinClusters(ctx context.Context) error {
	clusters := l.applied.File.Clusters
	names := slices.Collect(maps.Keys(clusters))
	pins := make([]fleet.Cluster, len(names))
	err := parallel.Each(names, func(i int, name string) error {
		cluster, err := l.cluster(name)
		if err == nil {
			pins[i] = l.pin(ctx, cluster)
		}
		return err
	})
	for i, name := range names {
		clusters[name] = pins[i]
	}
	return cmp.Or(err, l.checkDistinct())
}

// checkDistinct refuses two targets that are one release.
func (l *loading) checkDistinct() error {
	type place struct{ cluster, taskQueue, namespace string }
	taken := map[place]string{}
	for i, m := range l.applied.Targets {
		cluster := l.applied.File.Clusters[m.Context]
		at := place{cmp.Or(cluster.ID.String(), cluster.Endpoint), m.TaskQueue, m.Namespace}
		if other, isTaken := taken[at]; isTaken {
			return l.file.TargetErrorf(i, "name",
				"duplicate target: %s and %s are both namespace %s of the same cluster", other, m.Name, m.Namespace)
		}
		taken[at] = m.Name
	}
	return nil
}

// addVerification is in no digest: a member is not deployed again for a change in how it is judged.
func (l *loading) addVerification(context.Context) (err error) {
	given := l.file.Verifying
	v := &l.applied.File.Verification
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
func (l *loading) addSharedInput(ctx context.Context) error {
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
	file := &l.applied.File
	if l.isExternal {
		file.Source = source.Exact(from, fetched)
	} else {
		shared.Source = fetched
		shared.Notify = l.Notify
	}
	file.Pin = fetched.Pin()
	file.Common = manifest.Digest(file.Release, file.Pin, shared.Values)
	file.Chart = chartOf(fetched)
	file.Shared, err = l.keep(shared)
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
func (l *loading) addOwnInputs(context.Context) error {
	file := &l.applied.File
	var identities []string
	for i, given := range l.file.Targets {
		m := &l.applied.Targets[i]
		own, err := l.values(given.Settings)
		if err == nil && len(own.Values) > 0 {
			m.Own, err = l.keep(own)
		}
		if err != nil {
			return l.file.TargetErrorf(i, "valuesFiles", "%v", err)
		}
		m.File = manifest.Digest(file.Common, own.Values, m.ValuesFrom)[:16]
		identities = append(identities, m.Name, m.Namespace, m.File)
	}
	file.Digest = manifest.Digest(identities, file.Rules.Waves, file.Rules.ApproveWaves, file.Rules.Soak)
	return nil
}

// keep adds an input to those that the file brings, and returns its digest.
func (l *loading) keep(input *bundle.Input) (string, error) {
	packed, err := bundle.Pack(input)
	l.applied.Inputs[packed.Digest] = packed.Data
	return packed.Digest, err
}

// besideFile resolves a path that the file gives.
func (l *loading) besideFile(path string) string {
	if filepath.IsAbs(path) || strings.Contains(path, "://") {
		return path
	}
	return filepath.Join(l.dir, path)
}

func (l *loading) values(settings fleetfile.Settings) (*bundle.Input, error) {
	var flags source.ValueFlags
	for _, name := range settings.ValuesFiles {
		flags.ValueFiles = append(flags.ValueFiles, l.besideFile(name))
	}
	values, sensitive, err := source.Values(flags, strings.NewReader(""))
	return &bundle.Input{Values: source.Merge(values, settings.Values), Sensitive: sensitive}, err
}

// sourceRef is the file's source as this process finds it.
func (l *loading) sourceRef() (release.Source, error) {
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
