package write

import (
	"context"
	"fmt"
	"strconv"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/manifest"
)

const ttlField = "ttlSecondsAfterFinished"

// WithholdTTL is a copy of a Job that Kubernetes will not remove before its result is read.
func WithholdTTL(job manifest.Object) manifest.Object {
	job = job.DeepCopy()
	spec := manifest.Map(job.Object, "spec")
	manifest.Annotate(job, manifest.TTLAnnotation, fmt.Sprint(spec[ttlField]))
	delete(spec, ttlField)
	return job
}

// RestoreTTL gives a live Job the TTL that was withheld, if any was, and changes nothing else.
func (a Applier) RestoreTTL(ctx context.Context, live manifest.Object) error {
	withheld := manifest.Annotation(live, manifest.TTLAnnotation)
	if withheld == "" {
		return nil
	}
	seconds, err := strconv.ParseInt(withheld, 10, 32)
	if err != nil {
		return fmt.Errorf("its %s is not a number of seconds: %w", ttlField, err)
	}
	restored := live.DeepCopy()
	delete(manifest.Map(restored.Object, "metadata", "annotations"), manifest.TTLAnnotation)
	manifest.Map(restored.Object, "spec")[ttlField] = seconds
	patch, err := patchBetween(live, restored)
	if err != nil {
		return err
	}
	w := &writing{Applier: a, ref: manifest.RefOf(live), desired: restored}
	w.client, err = a.Cluster.ClientFor(ctx, w.ref)
	if err != nil {
		return err
	}
	written, err := w.patchAt(ctx, live, patch)
	if err == nil {
		_, err = w.handOver(ctx, written)
	}
	return kube.IgnoreNotFound(err) // the TTL may act at once
}
