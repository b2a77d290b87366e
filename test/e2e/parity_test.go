package e2e

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pmezard/go-difflib/difflib"
	"github.com/stretchr/testify/require"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/test/changes"
)

var (
	paritySequences = flag.Int("parity-sequences", 7, "how many charts TestParity takes through changes")
	parityLength    = flag.Int("parity-length", 4, "the most changes that it makes to each")
	parityLeast     = flag.Int("parity-least", 10, "the fewest changes that it must have compared")
)

var generatedKinds = []string{
	"apps/v1/Deployment", "apps/v1/StatefulSet", "apps/v1/DaemonSet", "batch/v1/CronJob",
	"autoscaling/v2/HorizontalPodAutoscaler", "v1/Service", "networking.k8s.io/v1/Ingress", "v1/Secret", "v1/ConfigMap",
	"v1/ServiceAccount", "rbac.authorization.k8s.io/v1/Role", "rbac.authorization.k8s.io/v1/ClusterRole",
	"rbac.authorization.k8s.io/v1/RoleBinding", "parity.test/v2/Gadget",
}

// exceptions are the deliberate differences from Helm that the generator's changes can meet. Each is a phrase of the
// note by which the run tells of it.
var exceptions = []string{
	"the very same entry twice", "dropped from stringData",
	"entries with one key",
	"it is now a hook",
	"replicas is left to",
	"no longer sets replicas",
	"leave the service account",
}

func TestEachExceptionToParityIsInTheDocs(t *testing.T) {
	doc, err := os.ReadFile("../../docs/reference/helm.md")
	require.NoError(t, err)
	for _, e := range exceptions {
		require.Contains(t, string(doc), e)
	}
}

// tally counts what came of the changes.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (c *tally) add(what ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, one := range what {
		c.counts[one]++
	}
}

const compared = "changes that a Helm deployed, and that were compared"

// TestParity takes generated charts through changes with Helm 3, Helm 4 and Belay. test/README.md has the method.
func TestParity(t *testing.T) {
	newWorld(t).apply(changes.GadgetCRD)
	counts := &tally{counts: map[string]int{}}
	t.Cleanup(func() {
		for _, what := range slices.Sorted(maps.Keys(counts.counts)) {
			t.Logf("%5d %s", counts.counts[what], what)
		}
		require.GreaterOrEqual(t, counts.counts[compared], *parityLeast)
	})
	for number := range *paritySequences {
		t.Run(fmt.Sprint(number), func(t *testing.T) {
			t.Parallel()
			chart, err := changes.New(*soakSeed, number)
			require.NoError(t, err)
			s := &sequence{T: t, chart: chart, counts: counts, lanes: map[tool]world{}}
			s.play(tools[number%len(tools)])
		})
	}
}

// sequence is one chart in three namespaces, each of which one tool changes.
type sequence struct {
	*testing.T
	chart  *changes.Chart
	counts *tally
	// lanes has Belay's, and that of each Helm whose objects have so far been the same.
	lanes map[tool]world
	// story is what has happened so far, for the report of a failure.
	story []string
}

func (s *sequence) play(starter tool) {
	s.story = []string{fmt.Sprintf("%s installs %s:\n%s", starter, s.chart.Family(), s.chart.Manifests())}
	for _, by := range tools {
		w := serialWorld(s.T)
		w.client(w.ref("parity.test/v2/Gadget/any"))
		installed := w.run(starter, "install", "shop", w.chart(s.chart.Manifests()))
		if installed.code() != 0 {
			s.refuseToo(starter, installed)
			return
		}
		s.lanes[by] = w
	}
	if starter == byBelay {
		s.compareInstall()
	}
	s.actAsSomeoneElse()
	first := s.chart.Manifests()
	for range *parityLength {
		change := s.chart.Change()
		if !s.step(change, s.chart.Manifests(), starter, s.upgrade) {
			return
		}
		s.actAsAutoscaler()
	}
	rollBack := func(world) []string { return []string{"rollback", "shop", "1"} }
	if s.step(changes.Change{Sort: "roll back"}, first, starter, rollBack) {
		s.handBack()
	}
}

func (s *sequence) upgrade(w world) []string {
	return []string{"upgrade", "shop", w.chart(s.chart.Manifests())}
}

// handBack has a Helm go on with Belay's release, which must be no worse to it than its own.
func (s *sequence) handBack() {
	helm := byHelm4
	if _, keepsUp := s.lanes[helm]; !keepsUp {
		helm = byHelm3
	}
	helms := s.lanes[helm]
	belays := s.lanes[byBelay]
	if helms.run(helm, s.upgrade(helms)...).code() != 0 {
		return
	}
	upgraded := belays.run(helm, s.upgrade(belays)...)
	require.Zero(s, upgraded.code(), "%s cannot go on after Belay:\n%s\n%s", helm, upgraded.said(), s)
	expected := helms.standing(generatedKinds...)
	got := belays.standing(generatedKinds...)
	asNew := serialWorld(s.T).asNew(s.chart.Manifests())
	for _, label := range expected.differences(got) {
		// Belay writes a Secret's stringData as data, and so Helm 4 can remove its keys too.
		require.True(s, strings.HasPrefix(label, "Secret/") && isOneOf(got, expected, asNew, label),
			"%s after Belay:\n%s\n%s", helm, unified(string(helm), expected.yaml(label), got.yaml(label)), s)
	}
	s.counts.add("releases that a Helm went on with")
}

// compareInstall requires that Belay has installed what Helm 4 does or, where that fails, Helm 3.
func (s *sequence) compareInstall() {
	belays := s.lanes[byBelay].standing(generatedKinds...)
	for _, helm := range []tool{byHelm4, byHelm3} {
		w := serialWorld(s.T)
		if w.run(helm, "install", "shop", w.chart(s.chart.Manifests())).code() == 0 {
			require.Equal(s, w.standing(generatedKinds...), belays, "as installed by %s\n%s", helm, s)
			s.counts.add("installs that were compared")
			return
		}
	}
}

// actAsSomeoneElse gives every object a label, which no tool may lose.
func (s *sequence) actAsSomeoneElse() {
	for _, w := range s.lanes {
		for _, o := range w.standing(generatedKinds...) {
			ref := w.ref(o.GetAPIVersion() + "/" + o.GetKind() + "/" + o.GetName())
			patch := []byte(`{"metadata": {"labels": {"theirs": "x"}}}`)
			options := meta.PatchOptions{FieldManager: "kubectl-label"}
			_, err := w.client(ref).Patch(background, ref.Name, types.MergePatchType, patch, options)
			require.NoError(s, err)
		}
	}
}

// refuseToo requires that Belay has not refused to install what a Helm installs.
func (s *sequence) refuseToo(starter tool, refused *process) {
	s.counts.add("charts that their first tool refused")
	if starter != byBelay {
		return
	}
	for _, helm := range []tool{byHelm3, byHelm4} {
		w := serialWorld(s.T)
		installed := w.run(helm, "install", "shop", w.chart(s.chart.Manifests()))
		require.NotZero(s, installed.code(), "%s installs it, and Belay said:\n%s\n%s", helm, refused.said(), s)
	}
}

func (s *sequence) String() string { return strings.Join(s.story, "\n\n# ") }

// step gives each tool the command that leads to the manifests, and reports whether any Helm still keeps up.
func (s *sequence) step(change changes.Change, manifests string, starter tool, command func(world) []string) bool {
	s.story = append(s.story, fmt.Sprintf("%s: %s:\n%s", change.Sort, change.What, manifests))
	own := s.lanes[byBelay]
	before := own.standing("apps/v1/Deployment")
	upgraded := own.run(byBelay, append(command(own), "--timeout=30s")...)
	belays := own.standing(generatedKinds...)
	helms := map[tool]standing{}
	for _, helm := range []tool{byHelm3, byHelm4} {
		w, keepsUp := s.lanes[helm]
		if keepsUp && w.run(helm, command(w)...).code() == 0 {
			helms[helm] = w.standing(generatedKinds...)
		}
	}
	if len(helms) == 0 {
		s.counts.add("changes that no Helm deployed")
		return false
	}
	if s.refusesDuplicate(upgraded, manifests) {
		s.counts.add("changes that only Helm's merge got past the API server, by dropping a port; Belay refused them")
		return false
	}
	require.Zero(s, upgraded.code(), "a Helm deploys it, and Belay said:\n%s\n%s", upgraded.said(), s)
	s.counts.add(compared, "- "+change.Sort, "on a release that was made by "+string(starter))

	lanes := map[tool]world{byBelay: own}
	for helm, objects := range helms {
		s.compareRecords(helm)
		if len(objects.differences(belays)) == 0 {
			lanes[helm] = s.lanes[helm]
		}
	}
	s.lanes = lanes
	if len(lanes) > 1 {
		s.counts.add("with the same objects as a Helm")
		return true
	}
	meant := serialWorld(s.T).asNew(manifests)
	for label, deployment := range before {
		if !notes(upgraded.said(), label, "replicas") {
			continue
		}
		for _, objects := range helms {
			if meant[label] == nil &&
				objects[label] != nil { // a manifest may do for an upgrade, and not for an install
				meant[label] = objects[label].DeepCopy()
			}
		}
		if meant[label] != nil { // the count is to stay as it was
			manifest.Map(meant[label].Object, "spec")["replicas"] = manifest.Replicas(deployment)
		}
	}
	s.counts.add("with an exception: " + s.explain(belays, helms, meant, upgraded.said()))
	return false
}

// refusesDuplicate reports whether Belay has refused a Service that has a port twice, and that nothing could install.
func (s *sequence) refusesDuplicate(p *process, manifests string) bool {
	if p.code() != 1 || !notes(p.said(), "Service/", "Duplicate value") {
		return false
	}
	isService := func(label string) bool { return strings.HasPrefix(label, "Service/") }
	return !slices.ContainsFunc(slices.Collect(maps.Keys(serialWorld(s.T).asNew(manifests))), isService)
}

func (s *sequence) compareRecords(helm tool) {
	helms := s.lanes[helm].recorded()
	belays := s.lanes[byBelay].recorded()
	if helm == byHelm3 { // which knows only one way
		helms.ServerSide = belays.ServerSide
	}
	require.Equal(s, helms, belays, "the records of %s\n%s", helm, s)
}

// explain returns the exception by which Belay's objects differ from some Helm's, and fails if there is none.
// The run must have named the exception with the object, and what differs must be as it is meant.
func (s *sequence) explain(belays standing, helms map[tool]standing, meant standing, said string) string {
	var report string
	for _, helm := range slices.Sorted(maps.Keys(helms)) {
		var explained []string
		differences := helms[helm].differences(belays)
		for _, label := range differences {
			i := slices.IndexFunc(exceptions, func(phrase string) bool { return notes(said, label, phrase) })
			if i >= 0 && isOneOf(belays, helms[helm], meant, label) {
				explained = append(explained, exceptions[i])
			}
			report += unified(string(helm), helms[helm].yaml(label), belays.yaml(label))
		}
		if len(explained) == len(differences) {
			return explained[0]
		}
	}
	require.FailNow(s, "the objects differ", "%s\nBelay said:\n%s\n%s", report, said, s)
	return ""
}

// isOneOf reports whether each field of an object is as in one of two others.
func isOneOf(got, one, other standing, label string) bool {
	fields := func(objects standing) any {
		if objects[label] == nil {
			return nil
		}
		return objects[label].Object
	}
	return got[label] != nil && mixes(fields(got), fields(one), fields(other))
}

func mixes(got, one, other any) bool {
	if reflect.DeepEqual(got, one) || reflect.DeepEqual(got, other) {
		return true
	}
	switch got := got.(type) {
	case map[string]any:
		ones, _ := one.(map[string]any)
		others, _ := other.(map[string]any)
		for _, fields := range []map[string]any{got, ones, others} {
			for name := range fields {
				if !mixes(got[name], ones[name], others[name]) {
					return false
				}
			}
		}
		return true
	case []any:
		ones, _ := one.([]any)
		others, _ := other.([]any)
		if len(ones) != len(got) || len(others) != len(got) {
			return false
		}
		for i := range got {
			if !mixes(got[i], ones[i], others[i]) {
				return false
			}
		}
		return true
	}
	return false
}

// notes reports whether one line of a run's output has both the object and the phrase.
func notes(said, label, phrase string) bool {
	return slices.ContainsFunc(strings.Split(said, "\n"), func(line string) bool {
		return strings.Contains(line, label) && strings.Contains(line, phrase)
	})
}

func unified(helm, helms, belays string) string {
	sides := difflib.UnifiedDiff{
		FromFile: helm, A: difflib.SplitLines(helms),
		ToFile: string(byBelay), B: difflib.SplitLines(belays),
		Context: 5,
	}
	diff, _ := difflib.GetUnifiedDiffString(sides) // it writes to a buffer
	return diff
}

// actAsAutoscaler scales the Deployment in every lane. The real one has no metrics to go by, and so does nothing.
func (s *sequence) actAsAutoscaler() {
	name := s.chart.Scaled()
	if name == "" {
		return
	}
	for _, w := range s.lanes {
		options := meta.PatchOptions{FieldManager: "kube-controller-manager"}
		patch := []byte(`{"spec": {"replicas": 5}}`)
		_, err := w.client(w.ref(web)).Patch(background, name, types.MergePatchType, patch, options, "scale")
		require.NoError(s, err)
	}
}
