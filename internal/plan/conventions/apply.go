package conventions

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/util/parallel"
)

// AppliedAnnotation lists, one a line, what conventions did to a pod template.
const AppliedAnnotation = "conventions.carto.run/applied-conventions"

// Result is what conventions did to a release.
type Result struct {
	// Changed holds the objects that were changed, in place.
	Changed map[manifest.Object]bool
	// Skipped has a line for each convention that failed and that the policy let pass.
	Skipped []string
	Notes   []string
}

// workload is one pod template on its way through the conventions.
type workload struct {
	object   manifest.Object
	template map[string]any
	applied  []string
}

// Apply runs each convention on each pod template, every one on the last one's output.
func (s Set) Apply(ctx context.Context, cluster *kube.Cluster, objects []manifest.Object) (Result, error) {
	result := Result{Changed: map[manifest.Object]bool{}}
	if len(s.Conventions) == 0 {
		return result, nil
	}
	var workloads []*workload
	for _, o := range objects {
		if template := templateOf(o); template != nil {
			workloads = append(workloads, &workload{object: o, template: template})
		}
	}
	images := newImageReader(cluster, objects)
	defer images.transport.CloseIdleConnections()
	for _, convention := range s.Conventions {
		err := convention.run(ctx, cluster, images, workloads)
		switch {
		case ctx.Err() != nil:
			return result, ctx.Err()
		case err != nil && s.OnFailure == "skip":
			line := fmt.Sprintf("convention %s was skipped, as the cluster's policy allows: %v", convention.Name, err)
			result.Skipped = append(result.Skipped, line)
		case err != nil:
			t := trouble.New(trouble.MayHeal, run.ReasonConvention, "convention %s failed: %v", convention.Name, err)
			t.Hint = "retry when its server works again; a convention can be skipped only in the cluster's policy"
			return result, t.WithCode(run.CodePolicy)
		}
	}
	for _, w := range workloads {
		if len(w.applied) > 0 || !reflect.DeepEqual(w.template, templateOf(w.object)) {
			w.store()
			result.Changed[w.object] = true
		}
	}
	result.Notes = images.notes()
	return result, nil
}

// run changes the workloads only if the server answered well for all that it selects.
func (c Convention) run(ctx context.Context, cluster *kube.Cluster, images *imageReader, workloads []*workload) error {
	var selected []*workload
	for _, w := range workloads {
		if c.matches(w.object.GetLabels(), manifest.Wrap(w.template).GetLabels()) {
			selected = append(selected, w)
		}
	}
	if len(selected) == 0 {
		return nil
	}
	server, err := c.connect(ctx, cluster)
	if err != nil {
		return err
	}
	defer server.close()
	replies := make([]status, len(selected))
	calls := make([]func() error, len(selected))
	for i, w := range selected {
		calls[i] = func() (err error) {
			replies[i], err = server.call(ctx, w, images.configs(ctx, w))
			return err
		}
	}
	if err := parallel.Do(calls...); err != nil {
		return err
	}
	for i, w := range selected {
		restoreDropped("", w.template, replies[i].Template)
		w.template = replies[i].Template
		for _, id := range replies[i].AppliedConventions {
			w.applied = append(w.applied, c.Name+"/"+id)
		}
	}
	return nil
}

// templateOf is a copy of the object's pod template, or nil.
func templateOf(o manifest.Object) map[string]any {
	template := manifest.PodTemplate(o)
	if template == nil {
		return nil
	}
	metadata := map[string]any{}
	maps.Copy(metadata, manifest.Map(template, "metadata"))
	if isPod(o) {
		keepTemplateMetadata(metadata)
	}
	return runtime.DeepCopyJSON(map[string]any{"metadata": metadata, "spec": template["spec"]})
}

func isPod(o manifest.Object) bool { return manifest.RefOf(o).Is("", "Pod") }

// keepTemplateMetadata leaves what conventions may see and change of a bare Pod's metadata.
func keepTemplateMetadata(metadata map[string]any) {
	maps.DeleteFunc(metadata, func(key string, _ any) bool { return key != "labels" && key != "annotations" })
}

// store writes the template back into its object.
func (w *workload) store() {
	manifest.Annotate(manifest.Wrap(w.template), AppliedAnnotation, strings.Join(w.applied, "\n"))
	target := manifest.PodTemplate(w.object)
	metadata := manifest.Map(w.template, "metadata")
	target["spec"] = w.template["spec"]
	if !isPod(w.object) {
		target["metadata"] = metadata
		return
	}
	keepTemplateMetadata(metadata)
	maps.Copy(manifest.Map(target, "metadata"), metadata)
}

// Applied reports whether a stored object has been through conventions.
func Applied(o manifest.Object) bool {
	return manifest.Map(manifest.PodTemplate(o), "metadata", "annotations")[AppliedAnnotation] != nil
}
