package journal

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/release"
)

// OriginOf is the zero Origin unless a BelayRelease has started the run.
func OriginOf(state run.State) record.Origin {
	if !state.Membership.IsOfResource() {
		return record.Origin{}
	}
	origin := record.Origin{Input: state.Membership.File, IsControlled: state.Lease.Account != ""}
	if offered := state.Offered; offered != nil && offered.Membership != nil && state.Phase == release.Aborted {
		origin.Declined = offered.Membership.File
	}
	return origin
}

// DeployedOrigin is that of the newest record, if that is deployed.
func (x RevisionIndex) DeployedOrigin() record.Origin {
	last := x.LastRecord()
	switch {
	case last.Status != record.Deployed:
		return record.Origin{}
	case last.Origin.Input != "":
		return last.Origin
	default:
		return x.journalOf(last).Origin
	}
}

// LastOrigin is that of the newest revision that has one, with its number. A run that was refused does not count,
// and nor does one that was superseded with no revision after it, since nobody has turned its input down.
func (x RevisionIndex) LastOrigin() (origin record.Origin, revision int) {
	for _, head := range x.Journals {
		wasWithdrawn := head.Phase == release.Superseded && head.Revision > x.LastRecord().Revision
		if head.Origin.Input != "" && head.Phase != release.Refused && !wasWithdrawn {
			origin, revision = head.Origin, head.Revision
		}
	}
	for _, head := range x.Records {
		if head.Origin.Input != "" && head.Revision >= revision {
			origin, revision = head.Origin, head.Revision
		}
	}
	return origin, revision
}

// HasRevisionOfResource reports whether a BelayRelease has made or adopted one of the revisions that are kept.
func (x RevisionIndex) HasRevisionOfResource() bool {
	isOwn := func(head record.Head) bool { return head.Origin.Input != "" || x.journalOf(head).Origin.Input != "" }
	// Helm drops the marks of a record that it supersedes.
	hasSucceeded := func(head Head) bool { return head.Origin.Input != "" && head.Phase == release.Succeeded }
	return slices.ContainsFunc(x.Records, isOwn) || slices.ContainsFunc(x.Journals, hasSucceeded)
}

// journalOf is that of the run which has made the record, or the zero Head.
func (x RevisionIndex) journalOf(made record.Head) Head {
	at := slices.IndexFunc(x.Journals, func(head Head) bool { return head.Run == made.Run })
	if at < 0 {
		return Head{}
	}
	return x.Journals[at]
}

// ReadJournalOf reads that of the run which has made the record. It returns nil for a record that Helm has made.
func (x RevisionIndex) ReadJournalOf(ctx context.Context, cluster *kube.Cluster, made record.Head) (*Journal, error) {
	head := x.journalOf(made)
	if head.UID == "" {
		return nil, nil
	}
	return head.Store(cluster, made.Namespace).Read(ctx)
}
