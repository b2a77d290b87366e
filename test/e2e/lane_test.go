package e2e

import (
	"encoding/json"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
)

// tool is a program that deploys charts.
type tool string

const (
	byHelm3 tool = "Helm 3"
	byHelm4 tool = "Helm 4"
	byBelay tool = "Belay"
)

var tools = []tool{byHelm3, byHelm4, byBelay}

// run gives the tool a command of Helm's, and returns once that has ended.
func (w world) run(by tool, args ...string) *process {
	w.t.Helper()
	var p *process
	switch {
	case by == byHelm3:
		p = w.helm3(args...)
	case by == byHelm4:
		p = w.helm(args...)
	case args[0] == "rollback" || args[0] == "uninstall":
		p = w.belay(append(args, "--yes", "--settle=0s")...)
	default:
		p = w.belay(append(args, "--settle=0s")...)
	}
	p.code()
	return p
}

// standing is the live objects of a namespace by their labels, in a form that does not depend on the namespace.
type standing map[string]manifest.Object

// standing reads all objects of the kinds, given as "apps/v1/Deployment", that the generator's charts have made.
func (w world) standing(kinds ...string) standing {
	w.t.Helper()
	found := standing{}
	for _, kind := range kinds {
		list, err := w.client(w.ref(kind+"/any")).List(background, meta.ListOptions{})
		require.NoError(w.t, err)
		for _, live := range list.Items {
			if w.isGenerated(&live) && live.GetDeletionTimestamp() == nil {
				w.addTo(found, &live)
			}
		}
	}
	return found
}

// isGenerated goes by the name, since an object that was left behind may have lost its marks.
func (w world) isGenerated(live manifest.Object) bool {
	base, _, _ := strings.Cut(live.GetName(), "-")
	return base == w.namespace || base == "app" && live.GetNamespace() != ""
}

func (w world) addTo(objects standing, live manifest.Object) {
	forgetWhatTheClusterChose(live)
	neutral := manifest.Wrap(nil)
	require.NoError(w.t, neutral.UnmarshalJSON([]byte(w.neutral(live))))
	objects[manifest.RefOf(neutral).Label("NS")] = neutral
}

// neutral is a value as JSON, with NS in place of the namespace.
func (w world) neutral(value any) string {
	written, err := json.Marshal(value)
	require.NoError(w.t, err)
	return regexp.MustCompile(`\b`+w.namespace+`\b`).ReplaceAllString(string(written), "NS")
}

// asNew is what the API server would make of manifests in this namespace, if it were empty.
// A port that is there twice, exactly, counts once if it must.
func (w world) asNew(manifests string) standing {
	manifests = strings.ReplaceAll(w.fill(manifests), "parity.test/v1", "parity.test/v2") // as standing reads it
	parsed, err := manifest.Parse(manifest.Split("chart", manifests))
	require.NoError(w.t, err)
	objects := standing{}
	for _, o := range manifest.Objects(parsed) {
		ref := manifest.RefOf(o)
		ref.Namespace = w.namespace
		dryRun := meta.CreateOptions{DryRun: []string{meta.DryRunAll}}
		created, err := w.client(ref).Create(background, o, dryRun)
		if err != nil {
			listPortsOnce(manifest.Map(o.Object, "spec"))
			for _, container := range manifest.Maps(manifest.PodTemplate(o), "spec", "containers") {
				listPortsOnce(container)
			}
			created, err = w.client(ref).Create(background, o, dryRun)
		}
		if err == nil {
			w.addTo(objects, created)
		}
	}
	return objects
}

func listPortsOnce(owner map[string]any) {
	var distinct []any
	for _, port := range manifest.Maps(owner, "ports") {
		if !slices.ContainsFunc(distinct, func(kept any) bool { return reflect.DeepEqual(kept, port) }) {
			distinct = append(distinct, port)
			owner["ports"] = distinct
		}
	}
}

func forgetWhatTheClusterChose(live manifest.Object) {
	manifest.ForgetServerFields(live)
	delete(live.Object, "status")
	annotations := manifest.Map(live.Object, "metadata", "annotations")
	delete(annotations, "deployment.kubernetes.io/revision")
	delete(annotations, "deprecated.daemonset.template.generation")
	delete(annotations, manifest.StampAnnotation) // docs/reference/helm.md has it
	if !manifest.RefOf(live).Is("", "Service", "PersistentVolumeClaim") {
		return
	}
	spec := manifest.Map(live.Object, "spec")
	for _, fields := range append(manifest.Maps(spec, "ports"), spec) {
		for _, allocated := range []string{"clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort", "volumeName"} {
			if fields[allocated] != nil && fields[allocated] != "None" {
				fields[allocated] = "allocated"
			}
		}
	}
}

// differences lists the objects that are not the same in both.
func (s standing) differences(other standing) []string {
	both := maps.Clone(s)
	maps.Copy(both, other)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(both)), func(label string) bool {
		return s.yaml(label) == other.yaml(label)
	})
}

func (s standing) yaml(label string) string {
	if s[label] == nil {
		return "not there\n"
	}
	written, _ := yaml.Marshal(s[label].Object) // it came from JSON
	return string(written)
}

// recorded is what a release's records say, as far as that does not depend on the time or the namespace.
type recorded struct {
	Statuses []record.Status
	// The rest is the newest record's.
	Description, Chart, Notes, Values string
	Labels                            map[string]string
	Objects, Hooks                    []string
	ServerSide                        bool
}

func (w world) recorded() recorded {
	w.t.Helper()
	index, err := journal.ListRevisions(background, w.cluster(), w.namespace, "shop")
	require.NoError(w.t, err)
	store := record.Store{Cluster: w.cluster(), Namespace: w.namespace, Release: "shop"}
	newest, err := store.Get(background, index.LastRecord().Revision)
	require.NoError(w.t, err)
	objectsIn := func(text string) (objects []string) {
		parsed, err := manifest.Parse(manifest.SplitRendered(text))
		require.NoError(w.t, err)
		for _, o := range manifest.Objects(parsed) {
			objects = append(objects, w.neutral(o))
		}
		return objects
	}
	r := recorded{
		Description: newest.Info.Description,
		Chart:       record.Chart(newest),
		Notes:       w.neutral(newest.Info.Notes),
		Labels:      newest.Labels,
		Objects:     objectsIn(newest.Manifest),
		ServerSide:  newest.ApplyMethod == "ssa",
	}
	if len(newest.Config) > 0 {
		r.Values = w.neutral(newest.Config)
	}
	for _, hook := range newest.Hooks {
		about := w.neutral([]any{hook.Events, hook.Weight, hook.LastRun.Phase})
		r.Hooks = append(r.Hooks, about+strings.Join(objectsIn(hook.Manifest), ""))
	}
	for _, head := range index.Records {
		r.Statuses = append(r.Statuses, head.Status)
	}
	return r
}
