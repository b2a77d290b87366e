package drift

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	helm "helm.sh/helm/v4/pkg/release/v1"

	"github.com/belay/belay/internal/kube/write"
	"github.com/belay/belay/internal/plan/clusterpolicy"
	"github.com/belay/belay/internal/plan/managed"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/audit"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Correct restores the objects that have drifted from the deployed revision, and then compares again. It is no run: it
// makes no revision and runs no hook. It refuses unless the newest revision is deployed, no run is open and no
// freeze is in force. by is who the audit trail names.
//
// It never undoes a run that starts meanwhile. Each object is read, then the release is checked, and then the object is
// written only if it is still as it was read.
func (d *Comparison) Correct(ctx context.Context, by run.Person) (release.Drift, error) {
	if err := d.checkAtRest(d.index); err != nil {
		return release.Drift{}, err
	}
	before, err := d.Compare(ctx)
	if err != nil || len(before.Differences) == 0 {
		return before, err
	}
	policy, err := clusterpolicy.Load(ctx, d.cluster)
	if err != nil {
		return before, err
	}
	if freezes := policy.FreezesNow(d.cluster, d.namespace, d.index); len(freezes) > 0 {
		return before, errors.New("drift is not corrected during a freeze, and " + run.DescribeFreezes(freezes))
	}
	applier := d.applier()
	flux := managed.FluxCheck{Cluster: d.cluster, Run: applier.Run, Objects: d.deployed(), HasRecord: true}
	flux.TakeOwnership = true // if the HelmRelease cannot be read, its own record is what is restored
	if err := flux.Check(ctx); err != nil {
		return before, err
	}
	made, err := d.index.ReadJournalOf(ctx, d.cluster, d.index.LastRecord())
	if err != nil {
		return before, err
	}
	var left []string
	for _, o := range d.deployed() { // which are in the order of their install
		label := manifest.RefOf(o).Label(d.namespace)
		if !slices.ContainsFunc(before.Differences, func(one release.Difference) bool { return one.Object == label }) {
			continue
		}
		err := d.restore(ctx, applier, o, made)
		if errors.Is(err, errNotAtRest) || ctx.Err() != nil {
			return before, errors.Join(err, ctx.Err())
		}
		if err != nil {
			mask, maskErr := d.mask()
			if maskErr != nil {
				return before, maskErr
			}
			left = append(left, mask.Line(label+": "+trouble.Classify(err).Message, 500))
		}
	}
	after, err := d.Compare(ctx)
	after.Left = left
	after.Corrected = slices.DeleteFunc(before.Differences, func(old release.Difference) bool {
		remains := func(one release.Difference) bool { return one.Object == old.Object && one.Field == old.Field }
		return slices.ContainsFunc(after.Differences, remains)
	})
	return after, errors.Join(err, d.audit(ctx, after.Corrected, by, policy.AuditFor()))
}

// audit names objects, and no values.
func (d *Comparison) audit(
	ctx context.Context, corrected []release.Difference, by run.Person, keep time.Duration,
) error {
	if len(corrected) == 0 {
		return nil
	}
	var objects []string
	for _, one := range corrected {
		objects = append(objects, one.Object)
	}
	last := d.index.LastRecord()
	trail := audit.Trail{Cluster: d.cluster, Namespace: d.namespace, Release: d.name, Keep: keep}
	return trail.Append(ctx, release.AuditEntry{
		At: d.cluster.SharedTime(time.Now()), Revision: last.Revision, ID: uuid.NewString(),
		Action: release.AuditCorrectDrift, Result: release.AuditDone, By: by.Name, Claimed: !by.Confirmed,
		Detail: text.Line("restored "+text.List(slices.Compact(objects), 20), 2000),
		Chart:  text.Line(record.Chart(d.Newest()), 200), ChartDigest: last.ChartDigest,
	})
}

var errNotAtRest = errors.New("drift is corrected only while a release is deployed and has no unfinished run")

// checkAtRest is given a newer index than the comparison's own, or that one.
func (d *Comparison) checkAtRest(index journal.RevisionIndex) error {
	last := index.LastRecord()
	newest, isCurrent := index.LastJournal()
	switch {
	case isCurrent && !newest.Phase.Ended():
		return fmt.Errorf("%w, and the run of %s is %s", errNotAtRest, d.name, newest.Phase)
	case last.Status != record.Deployed:
		return fmt.Errorf("%w, and revision %d of %s is %s", errNotAtRest, last.Revision, d.name, last.Status)
	case last.UID != d.index.LastRecord().UID:
		return fmt.Errorf("%w, and %s has just been deployed again", errNotAtRest, d.name)
	default:
		return nil
	}
}

// deployed lists the objects of the newest revision, which is the only standing one of a release that is at rest.
func (d *Comparison) deployed() (objects []manifest.Object) {
	for _, ref := range d.refs {
		objects = append(objects, d.manifests[ref.Key()][0])
	}
	return objects
}

func (d *Comparison) applier() write.Applier {
	return write.Applier{
		Cluster: d.cluster,
		Run:     run.Ref{Release: d.name, Namespace: d.namespace},
		Traits:  write.Traits{ClientSide: d.standing[0].ApplyMethod != string(helm.ApplyMethodServerSideApply)},
	}
}

// restore corrects one object. Its error says why that is left as it is. made is nil for a revision of
// Helm's.
func (d *Comparison) restore(
	ctx context.Context, applier write.Applier, recorded manifest.Object, made *journal.Journal,
) error {
	ref := manifest.RefOf(recorded)
	live, err := d.cluster.Get(ctx, ref)
	if err != nil {
		return err
	}
	index, err := journal.ListRevisions(ctx, d.cluster, d.namespace, d.name)
	if err != nil {
		return err
	}
	if err := d.checkAtRest(index); err != nil {
		return err
	}
	switch {
	case made != nil && made.State.Objects.WasLeftOut(ref):
		return errors.New("the run that deployed this revision skipped it")
	case live != nil:
		return applier.Restore(ctx, recorded, live, d.driftedFields(ref, live))
	case ref.IsTask():
		return errors.New("creating it again would run it again")
	case ref.Is("", "PersistentVolumeClaim"), ref.Is("", "PersistentVolume"):
		return errors.New("a new one would be empty, and would hide that its data is gone")
	default:
		return applier.Recreate(ctx, recorded)
	}
}
