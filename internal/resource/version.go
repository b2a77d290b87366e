package resource

import (
	"cmp"
	"context"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/internal/converge"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/record"
)

// CheckNotOlder refuses a chart that a repository offers as the newest in a range, if the release has a newer one in
// that range. The repository has then lost a version, as a mirror that is behind does, and nobody has asked to go back.
func (k Keeper) CheckNotOlder(ctx context.Context, found converge.Found, in Input, from v1alpha1.Source) error {
	last := found.Index.LastRecord()
	_, notExact := semver.StrictNewVersion(strings.TrimPrefix(from.Version, "v"))
	if from.Repo == "" || notExact == nil || !last.IsInstalled() {
		return nil
	}
	present := found.Seen.Chart
	if present == "" || found.Seen.Revision != last.Revision {
		records := record.Store{Cluster: k.Runs.Cluster, Namespace: k.Namespace, Release: k.Name}
		content, err := records.Get(ctx, last.Revision)
		if err != nil {
			return err
		}
		present = record.Chart(content)
	}
	if !isStepBack(present, in.Chart, from.Version) {
		return nil
	}
	t := trouble.New(trouble.Transient, "SourceBehind",
		"the newest version that the repository has is %.100s, and the release has %.200s", in.Version, present)
	t.Hint = "to go back to the older one, name it in source.version"
	return t
}

// isStepBack takes the present chart as NAME-VERSION.
func isStepBack(present string, offered Chart, versions string) bool {
	version, isSameChart := strings.CutPrefix(present, offered.Name+"-")
	has, hasErr := semver.NewVersion(version)
	gets, getsErr := semver.NewVersion(offered.Version)
	allowed, rangeErr := semver.NewConstraint(cmp.Or(versions, "*"))
	return isSameChart && cmp.Or(hasErr, getsErr, rangeErr) == nil && allowed.Check(has) && gets.LessThan(has)
}
