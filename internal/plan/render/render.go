// Package render makes a release's manifest and hooks from its source, byte for byte as Helm does.
//
// A template can recurse, allocate or loop without end, and Go can stop none of that within a process.
// So templates run in a child process, which has limits and no credentials, and which asks its parent for each lookup.
package render

import (
	"context"
	"time"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/release"
)

// The limits of one rendering. docs/reference/sources.md states them.
const (
	mostMemory = 1 << 30
	// The templates get the run's timeout, but no less than leastTime and no more than mostTime.
	leastTime = 10 * time.Second
	mostTime  = time.Minute
)

// Request is what rendering depends on.
type Request struct {
	// Cluster is nil for a rendering in which lookups find nothing.
	Cluster *kube.Cluster
	Catalog *kube.Catalog
	Run     run.Ref
	Options release.Options
	// Timeout is the run's.
	Timeout time.Duration
	Input   *bundle.Input
	// Current is the revision whose values an upgrade may reuse.
	Current *record.Release
	// FromHelm3 is set for a release that Helm 3 has rendered, and Helm 4 has not rendered since.
	FromHelm3 bool
	// Recording is an earlier rendering's recording, to replay.
	Recording Recording
	// UsesStandIns gives the random functions and the clock fixed results, so that two renderings can be compared.
	UsesStandIns bool
	// Upcoming are objects that the cluster is about to get. The templates are told that it serves their CRDs.
	Upcoming []manifest.Object
}

// Result is a rendered release.
type Result struct {
	Record *record.Release
	// Objects are those of the record's manifest, and CRDs those of crds/.
	Objects   []manifest.Parsed
	CRDs      []manifest.Object
	Recording Recording
	Warnings  []string
	// LookedUp has the values of the Secrets that the templates have looked up.
	LookedUp []string
	// HasLookedUp is set beside an error if the templates had looked anything up by then.
	HasLookedUp bool
}

// Render renders once. A fault in the chart or the values is bad input.
func Render(ctx context.Context, r Request) (Result, error) {
	s := &supervisor{Request: r}
	out, err := s.render(ctx)
	switch {
	case ctx.Err() != nil:
		return Result{}, ctx.Err()
	case err != nil:
		return Result{}, err
	case out.Error != "":
		return Result{HasLookedUp: s.hasLookedUp}, trouble.Bad("%s", s.mask(source.ExplainRefusal(out.Error, false)))
	}
	result := out.result()
	result.LookedUp = s.secrets
	return result, nil
}
