package render

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/secrets"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/subprocess"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// slots bounds the renderings of one process, and so their memory together.
var slots = semaphore.NewWeighted(int64(max(8, runtime.NumCPU())))

var children = renderJob.NewSpare(3 * time.Second)

// Anticipate starts the process for a rendering that is likely to follow.
func Anticipate() { children.Prepare() }

// supervisor is the parent's side of one rendering.
type supervisor struct {
	Request
	// secrets are those that the templates have looked up.
	secrets     []string
	hasLookedUp bool
}

func (s *supervisor) render(ctx context.Context) (output, error) {
	j := s.job()
	postRenders := j.Options.PostRenderer != ""
	if !s.Input.Source.Chart && !postRenders {
		// YAML runs nothing, and was bounded when it was read, so it needs no child.
		return j.run(ctx, s.Input, nil, nil), nil
	}

	var place subprocess.Environment
	j.PostRendererArgs = s.Options.PostRendererArgs
	if postRenders && s.Cluster != nil {
		caller := s.Cluster.Caller
		if caller == nil || caller.Dir == "" {
			return output{}, trouble.Bad("a post-renderer runs only on the machine, and for the command, " +
				"that names it; render first, and install the YAML")
		}
		j.PostRendererArgs = caller.PostRendererArgs
		place = caller.Environment()
	}
	packed, err := bundle.Pack(s.Input)
	if err != nil {
		return output{}, err
	}
	j.Input = packed

	if err := slots.Acquire(ctx, 1); err != nil {
		return output{}, err
	}
	defer slots.Release(1)
	return s.supervise(ctx, j, place)
}

func (s *supervisor) job() job {
	j := job{
		Release:          s.Run.Release,
		Namespace:        s.Run.Namespace,
		Revision:         s.Run.Revision,
		Operation:        s.Run.Operation,
		Options:          s.Options,
		Server:           s.Catalog.Version,
		APIVersions:      s.Catalog.APIVersions,
		UpcomingVersions: apiVersionsOf(s.Upcoming),
		UsesStandIns:     s.UsesStandIns,
		Replay:           s.Recording,
		FromHelm3:        s.FromHelm3,
	}
	if s.Current != nil {
		j.Current = &record.Release{Version: s.Current.Version, Config: s.Current.Config}
		j.AfterUninstall = s.Current.Info.Status == record.Uninstalled
		if s.Options.ReuseValues {
			j.Current.Chart = s.Current.Chart
		}
	}
	return j
}

// supervise runs the job in a child. The templates' time leaves out lookups and the post-renderer, which only the run's
// timeout bounds.
func (s *supervisor) supervise(ctx context.Context, j job, place subprocess.Environment) (output, error) {
	templateTime := min(max(s.Timeout, leastTime), mostTime)
	totalTime := max(s.Timeout, templateTime+time.Second)
	templatesTooSlow := trouble.Bad("the chart's templates ran for longer than %s, and were stopped; "+
		"look for a loop that does not end", templateTime)
	allTooSlow := trouble.Bad("rendering, with its lookups and any post-renderer, took longer than %s; "+
		"raise --timeout if it needs that", totalTime)
	ctx, cancel := context.WithTimeoutCause(ctx, totalTime, allTooSlow)
	defer cancel()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	child, done, err := children.Start(ctx, place)
	if err != nil {
		return output{}, err
	}
	isIdle := false
	defer func() { done(isIdle) }()
	if err := child.Send(j); err != nil {
		return output{}, explainExit(ctx, err)
	}

	timeLeft := templateTime
	for {
		var received message
		began := time.Now()
		overdue := time.AfterFunc(timeLeft, func() { stop(templatesTooSlow) })
		err := child.Receive(&received)
		overdue.Stop()
		if err != nil {
			return output{}, explainExit(ctx, err)
		}
		timeLeft -= time.Since(began)

		switch {
		case received.Output != nil:
			out := *received.Output
			isIdle = received.TakesMore
			if out.PostRendererFailed {
				stderr := child.Close()
				out.Error += "\n" + stderr
			}
			return out, nil
		case received.Lookup != nil:
			answer, err := s.lookUp(ctx, *received.Lookup)
			if err != nil {
				return output{}, err
			}
			_ = child.Send(answer) // the next Receive says what is wrong with the child
		default: // the post-renderer begins
			timeLeft = totalTime
		}
	}
}

// explainExit says why a child ended without an output.
func explainExit(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, subprocess.ErrStack):
		return trouble.Bad("the chart's templates recursed without end, and were stopped; " +
			"look for a value or a template that contains itself")
	case errors.Is(err, subprocess.ErrMemory):
		return trouble.Bad("rendering the chart took more than %d MiB of memory, and was stopped; "+
			"look for a list or a text that grows without end", mostMemory>>20)
	case errors.Is(err, subprocess.ErrCrowdedOut):
		return trouble.New(trouble.MayHeal, "Failed", "rendering the chart: %v; look for a list or a text that grows "+
			"without end, or raise the container's memory limit", err)
	case errors.Is(err, subprocess.ErrOutput):
		return trouble.Bad("the chart and what it renders come to more than %d MiB; "+
			"leave files out with .helmignore, or split the release", subprocess.MostOutput>>20)
	}
	// Something else has ended it, such as the system for lack of memory.
	return trouble.New(trouble.MayHeal, "Failed", "rendering the chart: %v", err)
}

// lookUp answers a template's lookup. Its error is one that is no fault of the chart; the template gets any other.
func (s *supervisor) lookUp(ctx context.Context, wanted lookup) (lookupAnswer, error) {
	s.hasLookedUp = true
	if s.Cluster == nil {
		return lookupAnswer{Found: map[string]any{}}, nil
	}
	type result struct {
		found map[string]any
		err   error
	}
	done := make(chan result, 1)
	go func() { // Helm's function takes no context
		helmLookup := engine.NewLookupFunction(s.Cluster.Config)
		found, err := helmLookup(wanted.APIVersion, wanted.Kind, wanted.Namespace, wanted.Name)
		done <- result{found, err}
	}()
	var got result
	select {
	case <-ctx.Done():
		return lookupAnswer{}, context.Cause(ctx)
	case got = <-done:
	}

	if got.err == nil {
		s.noteSecrets(got.found)
		return lookupAnswer{Found: got.found}, nil
	}
	if t := trouble.Classify(got.err); t.MayPass() || t.ErrorCode == run.CodeCredentials {
		return lookupAnswer{}, fmt.Errorf("looking up a %s for the chart: %w", wanted.Kind, got.err)
	}
	return lookupAnswer{Error: got.err.Error()}, nil
}

// noteSecrets remembers the values of the Secrets that a lookup found, which is one object or a list.
func (s *supervisor) noteSecrets(found map[string]any) {
	objects := []manifest.Object{manifest.Wrap(found)}
	for _, item := range manifest.Maps(found, "items") {
		objects = append(objects, manifest.Wrap(item))
	}
	s.secrets = append(s.secrets, secrets.In(objects)...)
}

// mask hides all of a person's values, since nothing has been rendered that could say which are secret.
func (s *supervisor) mask(message string) string {
	layers := append([]release.Values{s.Input.Values}, s.Input.Fixes...)
	if s.Current != nil {
		layers = append(layers, s.Current.Config)
	}
	hidden := slices.Clone(s.secrets)
	for _, values := range layers {
		hidden = slices.Concat(hidden, manifest.Scalars(values), secrets.InValues(values))
	}
	message = text.NewMask(hidden...).Apply(text.WithoutYAMLInput(message))
	return text.WithoutQuotedParts(message, hidden)
}
