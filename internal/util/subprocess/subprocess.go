// Package subprocess runs part of this program in a child process. There it has an environment and a folder of its own,
// it can be stopped, and it can crash alone.
//
// The child is the same executable, whatever program Belay is linked into. A package offers a job by calling Serve from its
// init function, which in the child does the job and exits before main begins.
package subprocess

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/belay/belay/internal/util/text"
)

const (
	// MostOutput is all that a child may send to its parent.
	MostOutput = 64 << 20
	// exitPatience is how long a child gets to end by itself.
	exitPatience = time.Second
)

// The ways in which a child passes its limits.
var (
	ErrMemory = errors.New("it ran out of memory")
	ErrStack  = errors.New("its stack overflowed")
	ErrOutput = errors.New("its output is too large")
)

// Job names what a child does.
type Job string

func (j Job) argument() string { return "--belay-subprocess=" + string(j) }

// Command is the program and the first argument that start the job.
func (j Job) Command() (program, argument string, err error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", j.argument(), nil // it is this very program, even after its file was replaced
	}
	program, err = os.Executable()
	return program, j.argument(), err
}

// Place is where a child runs. Its zero value is the parent's environment and folder.
type Place struct {
	Env []string
	Dir string
}

// Child is a running job, with which the parent exchanges values as JSON.
type Child struct {
	command *exec.Cmd
	stop    context.CancelFunc
	input   *json.Encoder
	output  *json.Decoder
	room    *io.LimitedReader
	stderr  head
}

// Start starts the job. The child ends with ctx, with Close, or with this process.
func (j Job) Start(ctx context.Context, place Place) (*Child, error) {
	program, argument, err := j.Command()
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	c := &Child{command: exec.CommandContext(ctx, program, argument), stop: stop}
	c.command.Args[0], c.command.Env, c.command.Dir = os.Args[0], place.Env, place.Dir
	c.command.Stderr, c.command.WaitDelay = &c.stderr, exitPatience
	stdin, stdinErr := c.command.StdinPipe()
	stdout, stdoutErr := c.command.StdoutPipe()
	err = errors.Join(stdinErr, stdoutErr)
	if err == nil {
		c.command.Cancel = stdin.Close // the child then stops its own children
		err = c.command.Start()
	}
	if err != nil {
		stop()
		return nil, fmt.Errorf("starting a process for %s: %w", j, err)
	}
	c.room = &io.LimitedReader{R: stdout, N: MostOutput}
	c.input, c.output = json.NewEncoder(stdin), json.NewDecoder(c.room)
	c.output.UseNumber()
	return c, nil
}

// Send gives the child a value.
func (c *Child) Send(value any) error { return c.explain(c.input.Encode(value)) }

// Receive takes the child's next value. Numbers without a type of their own come as json.Number.
func (c *Child) Receive(into any) error { return c.explain(c.output.Decode(into)) }

// Close ends the child, and returns the start of what it wrote to its standard error.
func (c *Child) Close() string {
	c.stop()
	_ = c.command.Wait() // what the child sent says how it went
	return c.stderr.String()
}

// explain says why the exchange with the child broke off.
func (c *Child) explain(err error) error {
	if err == nil {
		return nil
	}
	switch said := c.Close(); {
	case c.room.N == 0:
		return ErrOutput
	case strings.Contains(said, "stack overflow"):
		return ErrStack
	case strings.Contains(said, outOfMemory), strings.Contains(said, "cannot allocate memory"):
		return ErrMemory
	default:
		first, _, _ := strings.Cut(said, "\n")
		return fmt.Errorf("its process ended with %s (%w) %s", c.command.ProcessState, err, text.Line(first, 300))
	}
}

// head keeps the start of what is written to it.
type head struct{ kept bytes.Buffer }

func (h *head) Write(data []byte) (int, error) {
	const most = 16 << 10
	h.kept.Write(data[:min(len(data), most-h.kept.Len())])
	return len(data), nil
}

func (h *head) String() string { return strings.TrimSpace(h.kept.String()) }

// reply is the answer to a Call.
type reply[Out any] struct {
	Value Out    `json:"value"`
	Error string `json:"error,omitempty"`
}

// Call runs a job that ServeCall offers. Only the text of its error comes back.
func Call[In, Out any](ctx context.Context, job Job, place Place, in In) (Out, error) {
	var answer reply[Out]
	child, err := job.Start(ctx, place)
	if err != nil {
		return answer.Value, err
	}
	defer child.Close()
	if err = child.Send(in); err == nil {
		err = child.Receive(&answer)
	}
	switch {
	case ctx.Err() != nil:
		err = ctx.Err()
	case answer.Error != "":
		err = errors.New(answer.Error)
	}
	return answer.Value, err
}
