package newrun

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/journal"
)

// OpenSuccessor opens the rollback that has ended a run, or finds it if that was done before. The ended run's workflow
// and its followers may all do this at once. It fails with a journal.OvertakenError if another run has come first.
func OpenSuccessor(ctx context.Context, cluster *kube.Cluster, successor run.Successor) (*journal.Journal, error) {
	opened, err := findOrOpen(ctx, cluster, successor)
	if err != nil { // another caller may have opened it meanwhile, and it may even have ended
		opened, err = findOrOpen(ctx, cluster, successor)
	}
	if err != nil {
		return nil, err
	}
	return opened, journal.For(cluster, successor.After).MarkSuccessorOpened(ctx)
}

func findOrOpen(ctx context.Context, cluster *kube.Cluster, successor run.Successor) (*journal.Journal, error) {
	ended := successor.After
	index, err := journal.ListRevisions(ctx, cluster, ended.Namespace, ended.Release)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(index.Journals, func(head journal.Head) bool { return head.Run == successor.ID }); i >= 0 {
		return index.Journals[i].Store(cluster, ended.Namespace).Read(ctx)
	}
	last, _ := index.LastJournal()
	if last.Run != ended.ID && last.Revision >= ended.Revision || string(index.LastRecord().UID) != ended.RecordUID {
		return nil, journal.OvertakenError("the release was changed before the rollback began, so it was not started")
	}
	return Open(ctx, cluster, index, Request{
		ID:         successor.ID,
		Spec:       successor.Spec,
		By:         successor.By.Name,
		Confirmed:  successor.By.Confirmed,
		Membership: successor.Membership,
		Account:    successor.Account,
		Via:        successor.Via,
	})
}
