// Package render makes a release's manifest and hooks from its source, byte for byte as Helm does.
//
// A template can recurse, allocate or loop without end, and Go can stop none of that within a process.
// So templates run in a child process, which has limits and no credentials, and which asks its parent for each lookup.
package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"helm.sh/helm/v4/pkg/engine"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/subprocess"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// The limits of one rendering. docs/helm.md states them.
const (
	mostMemory = 1 << 30
	// The templates get the run's timeout, but no less than leastTime and no more than mostTime.
	leastTime = 10 * time.Second
	mostTime  = time.Minute
)

// slots bounds the renderings of one process, and so their memory together.
var slots = make(chan struct{}, max(8, runtime.NumCPU()))

// Request is what rendering depends on.
type Request struct {
	Cluster *kube.Cluster
	Catalog *kube.Catalog
	Run     run.Ref
	Options release.Options
	// Timeout is the run's.
	Timeout time.Duration
	Input   *bundle.Input
	// Current is the revision whose values an upgrade may reuse.
	Current *record.Release
	// Tape is an earlier rendering's, to replay.
	Tape Tape
}

// Result is a rendered release.
type Result struct {
	Record *record.Release
	// Objects are those of the record's manifest, and CRDs those of crds/.
	Objects []manifest.Parsed
	CRDs    []manifest.Object
	Tape    Tape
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
		return Result{}, trouble.Bad("%s", s.mask(out.Error))
	}
	return out.result(), nil
}

// supervisor is the parent's side of one rendering.
type supervisor struct {
	Request
	// secrets are those that the templates have looked up.
	secrets []string
}

func (s *supervisor) render(ctx context.Context) (output, error) {
	j, place := s.job(), subprocess.Place{}
	caller := s.Cluster.Caller
	switch {
	case j.Options.PostRenderer != "" && (caller == nil || caller.Dir == ""):
		return output{}, trouble.Bad("a post-renderer runs only on the machine, and for the command, that names it; render first, and install the YAML")
	case j.Options.PostRenderer != "":
		j.PostRendererArgs, place = caller.PostRendererArgs, caller.Place()
	case !s.Input.Source.Chart: // YAML runs nothing, and was bounded when it was read
		return j.run(ctx, s.Input, nil, nil), nil
	}
	var err error
	if j.Input, err = bundle.Pack(s.Input); err != nil {
		return output{}, err
	}
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
	case <-ctx.Done():
		return output{}, ctx.Err()
	}
	return s.supervise(ctx, j, place)
}

func (s *supervisor) job() job {
	j := job{
		Release: s.Run.Release, Namespace: s.Run.Namespace, Revision: s.Run.Revision, Operation: s.Run.Operation, Options: s.Options,
		Server: s.Catalog.Version, APIVersions: s.Catalog.APIVersions, Tape: s.Tape,
	}
	if s.Current != nil {
		j.Current = &record.Release{Version: s.Current.Version, Config: s.Current.Config}
		if s.Options.ReuseValues {
			j.Current.Chart = s.Current.Chart
		}
	}
	return j
}

// supervise runs the job in a child. The templates' time leaves out lookups and the post-renderer, which only the run's timeout bounds.
func (s *supervisor) supervise(ctx context.Context, j job, place subprocess.Place) (output, error) {
	left := min(max(s.Timeout, leastTime), mostTime)
	inAll := max(s.Timeout, left+time.Second)
	tooSlow := trouble.Bad("the chart's templates ran for longer than %s, and were stopped; look for a loop that does not end", left)
	ctx, cancel := context.WithTimeoutCause(ctx, inAll, trouble.Bad("rendering, with its lookups and any post-renderer, took longer than the timeout of %s", inAll))
	defer cancel()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	child, err := renderJob.Start(ctx, place)
	if err != nil {
		return output{}, err
	}
	defer child.Close()
	err = child.Send(j)
	for err == nil {
		var said message
		began := time.Now()
		overdue := time.AfterFunc(left, func() { stop(tooSlow) })
		err = child.Receive(&said)
		overdue.Stop()
		left -= time.Since(began)
		switch {
		case err != nil:
		case said.Output != nil:
			if said.Output.PostRendererFailed {
				said.Output.Error += "\n" + child.Close()
			}
			return *said.Output, nil
		case said.Lookup != nil:
			found, err := s.lookUp(ctx, *said.Lookup)
			if err != nil {
				return output{}, err
			}
			_ = child.Send(found) // the next Receive says what is wrong with the child
		default: // the post-renderer begins
			left = inAll
		}
	}
	return output{}, cmp.Or(context.Cause(ctx), overLimit(err))
}

// overLimit words the death of a child.
func overLimit(err error) error {
	switch {
	case errors.Is(err, subprocess.ErrStack):
		return trouble.Bad("the chart's templates recursed without end, and were stopped; look for a value or a template that contains itself")
	case errors.Is(err, subprocess.ErrMemory):
		return trouble.Bad("rendering the chart took more than %d MiB of memory, and was stopped; look for a list or a text that grows without end", mostMemory>>20)
	case errors.Is(err, subprocess.ErrOutput):
		return trouble.Bad("the chart and what it renders come to more than %d MiB; leave files out with .helmignore, or split the release", subprocess.MostOutput>>20)
	}
	return fmt.Errorf("rendering the chart: %w", err)
}

// lookUp answers a template's lookup. Its error is one that is no fault of the chart; the template gets any other.
func (s *supervisor) lookUp(ctx context.Context, wanted lookup) (lookupAnswer, error) {
	var found map[string]any
	over := make(chan error, 1)
	go func() { // Helm's function takes no context
		var err error
		found, err = engine.NewLookupFunction(s.Cluster.Config)(wanted.APIVersion, wanted.Kind, wanted.Namespace, wanted.Name)
		over <- err
	}()
	select {
	case <-ctx.Done():
		return lookupAnswer{}, context.Cause(ctx)
	case err := <-over:
		if err == nil {
			s.noteSecrets(found)
			return lookupAnswer{Found: found}, nil
		}
		if t := trouble.Classify(err); t.MayPass() || t.Fault == run.FaultCredentials {
			return lookupAnswer{}, fmt.Errorf("looking up a %s for the chart: %w", wanted.Kind, err)
		}
		return lookupAnswer{Error: err.Error()}, nil
	}
}

func (s *supervisor) noteSecrets(found map[string]any) {
	for _, fields := range append(manifest.Maps(found, "items"), found) {
		s.secrets = append(s.secrets, manifest.SecretValues([]manifest.Object{manifest.Wrap(fields)})...)
	}
}

// mask hides all of a person's values, since nothing has been rendered that could say which are secret.
func (s *supervisor) mask(message string) string {
	secrets := slices.Concat(s.secrets, manifest.Scalars(s.Input.Values))
	for _, fix := range s.Input.Fixes {
		secrets = append(secrets, manifest.Scalars(fix)...)
	}
	if s.Current != nil {
		secrets = append(secrets, manifest.Scalars(s.Current.Config)...)
	}
	message = text.NewMask(secrets...).Apply(text.WithoutYAMLInput(message))
	return text.WithoutQuotedParts(message, secrets)
}
