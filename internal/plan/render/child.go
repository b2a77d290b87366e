package render

import (
	"context"
	"errors"
	"runtime/debug"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/subprocess"
)

const renderJob subprocess.Job = "render"

// mostIdleMemory is what a child may hold while it waits for another job.
const mostIdleMemory = 96 << 20

func init() { renderJob.Serve(serve) }

// message is what the child sends to its parent. One that is empty announces the post-renderer.
type message struct {
	Lookup *lookup
	Output *output
	// TakesMore is set beside an output if the child waits for another job.
	TakesMore bool
}

type lookup struct{ APIVersion, Kind, Namespace, Name string }

type lookupAnswer struct {
	Found fields
	Error string
}

// output is a Result, or an error that is not masked yet.
type output struct {
	Record    *record.Release
	Objects   []origin
	CRDs      []fields
	Recording Recording
	Warnings  []string

	Error string
	// PostRendererFailed means that the child's standard error says more.
	PostRendererFailed bool
}

// origin is an object with the template that it comes from.
type origin struct {
	Object fields
	File   string
}

// fields are an object's. Its whole numbers stay integers on the way between the processes.
type fields map[string]any

func (f *fields) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, (*map[string]any)(f)) }

func (o output) result() Result {
	result := Result{Record: o.Record, Recording: o.Recording, Warnings: o.Warnings}
	for _, one := range o.Objects {
		result.Objects = append(result.Objects, manifest.Parsed{
			Object: manifest.Wrap(one.Object),
			From:   manifest.Document{File: one.File},
		})
	}
	for _, crd := range o.CRDs {
		result.CRDs = append(result.CRDs, manifest.Wrap(crd))
	}
	return result
}

// serve is all that the child does. A rendering leaves nothing behind that a later one could read.
func serve(ctx context.Context, parent *subprocess.Parent) error {
	debug.SetGCPercent(400) // little outlives a rendering
	liftMemoryLimit := subprocess.LimitMemory(mostMemory)
	beforePostRenderer := func() error {
		liftMemoryLimit()
		return parent.Send(message{})
	}
	for {
		var j job
		if err := parent.Receive(&j); err != nil {
			return err
		}
		input, err := bundle.Unpack[bundle.Input](j.Input)
		if err != nil {
			return err
		}
		out := j.run(ctx, input, lookupThrough(parent), beforePostRenderer)
		takesMore := j.Options.PostRenderer == "" && subprocess.Memory() < mostIdleMemory
		if err := parent.Send(message{Output: &out, TakesMore: takesMore}); err != nil || !takesMore {
			return err
		}
	}
}

// lookupThrough is a lookup function that asks the parent, which has the credentials.
func lookupThrough(parent *subprocess.Parent) lookupFunc {
	return func(apiVersion, kind, namespace, name string) (map[string]any, error) {
		wanted := lookup{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name}
		if err := parent.Send(message{Lookup: &wanted}); err != nil {
			return nil, err
		}
		var answer lookupAnswer
		if err := parent.Receive(&answer); err != nil {
			return nil, err
		}
		if answer.Error != "" {
			return nil, errors.New(answer.Error)
		}
		return answer.Found, nil
	}
}
