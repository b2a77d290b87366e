package subprocess

import (
	"context"
	"errors"
)

// reply is the answer to a Call.
type reply[Out any] struct {
	Value Out    `json:"value"`
	Error string `json:"error,omitempty"`
}

// Call runs a job that ServeCall offers. Only the text of its error comes back.
func Call[In, Out any](ctx context.Context, job Job, place Environment, in In) (Out, error) {
	var answer reply[Out]
	child, err := job.Start(ctx, place)
	if err != nil {
		return answer.Value, err
	}
	defer child.Close()
	err = child.exchange(in, &answer)
	switch {
	case ctx.Err() != nil:
		return answer.Value, ctx.Err()
	case answer.Error != "":
		return answer.Value, errors.New(answer.Error)
	}
	return answer.Value, err
}

func (c *Child) exchange(request, answer any) error {
	if err := c.Send(request); err != nil {
		return err
	}
	return c.Receive(answer)
}

// ServeCall is Serve for a job with one input and one result.
func ServeCall[In, Out any](job Job, do func(context.Context, In) (Out, error)) {
	job.Serve(func(ctx context.Context, parent *Parent) error {
		var in In
		if err := parent.Receive(&in); err != nil {
			return err
		}
		value, err := do(ctx, in)
		if err != nil {
			return parent.Send(reply[Out]{Error: err.Error()})
		}
		return parent.Send(reply[Out]{Value: value})
	})
}
