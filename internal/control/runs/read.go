package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/step/wait"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Journal reads the journal that speaks for a release. It is nil if there is none.
func (d Controller) Journal(ctx context.Context, namespace, name string) (*journal.Journal, journal.RevisionIndex, error) {
	shelf, err := journal.ListRevisions(ctx, d.Cluster, namespace, name)
	if err != nil {
		return nil, shelf, err
	}
	j, err := shelf.Current(ctx, d.Cluster, namespace, name)
	return j, shelf, err
}

// Status reads a release's status from the cluster. It starts no engine.
func (d Controller) Status(ctx context.Context, namespace, name string) (release.Status, error) {
	j, shelf, err := d.Journal(ctx, namespace, name)
	switch {
	case err != nil:
		if r := d.unjournaled(ctx, namespace, name, err); r != nil {
			return r.own.query(ctx)
		}
		return release.Status{}, err
	case j == nil && len(shelf.Records) == 0:
		return release.Status{}, journal.NoRelease(namespace, name)
	case j == nil:
		content, err := record.Store{Cluster: d.Cluster, Namespace: namespace, Release: name}.Get(ctx, shelf.Last().Revision)
		if err != nil {
			return release.Status{}, err
		}
		return statusOf(content), nil
	}
	status := d.statusFrom(j)
	if late := j.State.Late; status.Phase == release.Paused && len(late) > 0 && j.State.Step(j.State.Hold.Step).Kind == run.KindWait {
		const most = 20
		var targets []wait.Target
		for _, ref := range late[:min(len(late), most)] {
			targets = append(targets, wait.Target{Ref: ref})
		}
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		status.Now = wait.Now(ctx, d.Cluster, j.State, targets)
	}
	return status, nil
}

func (d Controller) statusFrom(j *journal.Journal) release.Status {
	status := j.Status(d.Cluster.Now())
	// On the owner's own machine there is no need to wait for the silence.
	if status.Phase.Moving() && d.Temporal.IsStoppedLocalEngine(j.State.Claim.Temporal) {
		status.OwnerLost = true
	}
	return status
}

// statusOf is the status of a revision that Belay did not make.
func statusOf(content *record.Release) release.Status {
	state := run.State{Release: content.Name, Namespace: content.Namespace, Revision: content.Version, Phase: release.Succeeded, UpdatedAt: content.Info.LastDeployed.UTC()}
	state.Plan.Chart = text.Line(record.Chart(content), 200)
	said := fmt.Sprintf("revision %d is %s, outside Belay, since %s: %s", content.Version, content.Info.Status, state.UpdatedAt.Format(time.RFC3339), content.Info.Description)
	switch helm := content.Info.Status; {
	case helm == record.Failed:
		state.Phase, state.Evidence = release.Aborted, run.Because("HelmFailed", text.Line(said, 1000))
	case helm.IsPending(), helm == record.Uninstalling:
		state.Phase, state.Evidence = release.Running, run.Because("HelmPending", text.Line(said, 1000))
		state.Evidence.Causes[0].Hint = "if that Helm is dead, take over with: belay upgrade --supersede"
	case helm == record.Uninstalled:
		state.Operation = release.Uninstall
	}
	status := state.Status()
	status.Notes = text.Clean(content.Info.Notes)
	return status
}

// History lists a release's revisions, oldest first, with their decisions.
func (d Controller) History(ctx context.Context, namespace, name string) ([]release.Revision, error) {
	secrets, err := d.Cluster.Secrets(namespace).List(ctx, meta.ListOptions{LabelSelector: journal.Selector + ",name=" + name})
	if err != nil {
		return nil, fmt.Errorf("reading the history of %s: %w", name, err)
	} else if len(secrets.Items) == 0 {
		return nil, journal.NoRelease(namespace, name)
	}
	var shelf journal.RevisionIndex
	records, journals := map[int]*record.Release{}, map[int]*journal.Journal{}
	damage := map[int]error{} // it has every revision, with nil for a sound one
	for _, secret := range secrets.Items {
		shelf.Add(secret.ObjectMeta)
		if journal.IsIn(secret.ObjectMeta) {
			revision := journal.HeadOf(secret.ObjectMeta).Revision
			journals[revision], err = journal.Decode(&secret)
			damage[revision] = errors.Join(damage[revision], err)
		}
		if secret.Labels["owner"] != journal.Owner {
			revision := record.HeadOf(secret.ObjectMeta).Revision
			records[revision], err = record.Decode(&secret)
			damage[revision] = errors.Join(damage[revision], err)
		}
	}
	var history []release.Revision
	for _, revision := range slices.Sorted(maps.Keys(damage)) {
		j, head := journals[revision], shelf.Record(revision)
		if j != nil && head.UID != "" && head.Run != j.State.ID && string(head.UID) != j.State.RecordUID {
			j = nil // Helm has since used the number of a run that wrote no record
		}
		if j != nil && !j.State.Phase.Ended() && !shelf.AgreesWith(j) {
			j.State.Overtake(shelf.Overtaken(j.State))
		}
		line := release.Revision{Release: name, Namespace: namespace, Revision: revision, UpdatedAt: head.Modified, Decisions: []release.Decision{}}
		if j != nil || records[revision] != nil {
			line = d.line(j, records[revision])
		}
		if damage[revision] != nil {
			line.HelmStatus, line.Cause = head.Status.String(), unreadable(damage[revision])
			line.Description = line.Cause.Message
		}
		history = append(history, line)
	}
	return history, nil
}

func unreadable(err error) *release.Cause {
	return &release.Cause{Reason: "Unreadable", Message: text.Line(err.Error(), 1000)}
}

// line describes a revision by its journal, its record, or both.
func (d Controller) line(j *journal.Journal, content *record.Release) release.Revision {
	var status release.Status
	if j != nil {
		status = d.statusFrom(j)
	} else {
		status = statusOf(content)
	}
	line := release.Revision{
		Release: status.Release, Namespace: status.Namespace, Revision: status.Revision, Phase: status.Phase, OwnerLost: status.OwnerLost,
		Chart: status.Chart, UpdatedAt: status.UpdatedAt, Cause: status.Cause, Decisions: status.Decisions,
	}
	if content != nil {
		line.HelmStatus, line.Description = content.Info.Status.String(), text.Line(content.Info.Description, 500)
	} else if status.Operation == release.Uninstall {
		line.Description = "Uninstall, which writes no record"
	}
	return line
}

// List lists the newest revision of each release in a namespace, or in all if that is empty.
func (d Controller) List(ctx context.Context, namespace string) ([]release.Revision, error) {
	heads, err := d.Cluster.SecretHeads(ctx, namespace, journal.Selector)
	if err != nil {
		return nil, fmt.Errorf("listing releases: %w", err)
	}
	shelves := map[[2]string]*journal.RevisionIndex{}
	for _, head := range heads {
		key := [2]string{head.Namespace, head.Labels["name"]}
		shelves[key] = cmp.Or(shelves[key], &journal.RevisionIndex{})
		shelves[key].Add(head.ObjectMeta)
	}
	keys := slices.SortedFunc(maps.Keys(shelves), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) })
	lines := make([]release.Revision, len(keys))
	err = parallel.Each(keys, func(i int, key [2]string) error {
		shelf, last := shelves[key], shelves[key].Last()
		j, err := shelf.Current(ctx, d.Cluster, key[0], key[1])
		switch {
		case err != nil:
		case j != nil && (!j.State.Phase.Ended() || last.UID != "" && last.Status != record.Uninstalled):
			if lines[i] = d.line(j, nil); last.Revision == j.State.Revision {
				lines[i].HelmStatus = last.Status.String()
			}
		case last.UID != "" && last.Status != record.Uninstalled:
			var content *record.Release
			if content, err = (record.Store{Cluster: d.Cluster, Namespace: key[0], Release: key[1]}).Get(ctx, last.Revision); err == nil {
				lines[i] = d.line(nil, content)
			}
		}
		if kube.IgnoreNotFound(err) != nil { // one release that cannot be read must not hide the others
			lines[i] = release.Revision{Namespace: key[0], Release: key[1], Revision: last.Revision, Cause: unreadable(err)}
		}
		return nil
	})
	return slices.DeleteFunc(lines, func(line release.Revision) bool { return line.Release == "" }), err
}
