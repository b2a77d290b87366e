// Package subprocess runs part of this program in a child process. There it has an environment and a folder of its own,
// it can be stopped, and it can crash alone.
//
// The child is the same executable, whatever program Belay is built into. A package offers a job by calling Serve from
// its init function, which in the child does the job and exits before main begins.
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
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/util/text"
)

const (
	// MostOutput is all that a child may send to its parent.
	MostOutput = 64 << 20
	// exitTimeout is how long a child gets to end by itself.
	exitTimeout = time.Second
)

// The ways in which a child passes its limits.
var (
	ErrMemory = errors.New("it ran out of memory")
	ErrStack  = errors.New("its stack overflowed")
	ErrOutput = errors.New("its output is too large")
	// ErrCrowdedOut may be no fault of the child's, and may pass once the others have ended.
	ErrCrowdedOut = errors.New("it was stopped because Belay's container was about to run out of memory")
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

// Environment is where a child runs. Its zero value is the parent's environment and folder.
type Environment struct {
	Env []string
	Dir string
}

// Child is a running job, with which the parent exchanges values as JSON.
type Child struct {
	command *exec.Cmd
	stop    context.CancelFunc
	input   *json.Encoder
	output  *json.Decoder
	limited *io.LimitedReader
	stderr  headBuffer
	family  *family
	// crowdedOut is set if it was killed to keep the container within its memory limit.
	crowdedOut atomic.Bool
}

// Start starts the job. The child ends with ctx, with Close, or with this process.
func (j Job) Start(ctx context.Context, place Environment) (*Child, error) {
	program, argument, err := j.Command()
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	c := &Child{command: exec.CommandContext(ctx, program, argument), stop: stop, family: ownFamily}
	c.command.Args[0] = os.Args[0]
	c.command.Env = place.Env
	c.command.Dir = place.Dir
	c.command.Stderr = &c.stderr
	c.command.WaitDelay = exitTimeout
	if err := c.start(); err != nil {
		stop()
		return nil, fmt.Errorf("starting a process for %s: %w", j, err)
	}
	c.family.add(c)
	return c, nil
}

// start starts the process, with its standard input and output as the exchange.
func (c *Child) start() error {
	stdin, err := c.command.StdinPipe()
	if err != nil {
		return err
	}
	stdout, err := c.command.StdoutPipe()
	if err != nil {
		return err
	}
	c.limited = &io.LimitedReader{R: stdout, N: MostOutput}
	c.input = json.NewEncoder(stdin)
	c.output = json.NewDecoder(c.limited)
	c.output.UseNumber()
	c.command.Cancel = stdin.Close // the child then stops its own children
	return c.command.Start()
}

// Send gives the child a value.
func (c *Child) Send(value any) error { return c.explain(c.input.Encode(value)) }

// Receive takes the child's next value. Numbers without a type of their own come as json.Number.
func (c *Child) Receive(into any) error { return c.explain(c.output.Decode(into)) }

// Close ends the child, and returns the start of what it wrote to its standard error.
func (c *Child) Close() string {
	c.stop()
	c.family.remove(c)
	_ = c.command.Wait() // what the child sent says how it went
	return c.stderr.String()
}

// explain says why the exchange with the child broke off.
func (c *Child) explain(err error) error {
	if err == nil {
		return nil
	}
	stderr := c.Close()
	switch {
	case c.crowdedOut.Load():
		return ErrCrowdedOut
	case c.limited.N == 0:
		return ErrOutput
	case strings.Contains(stderr, "stack overflow"):
		return ErrStack
	case strings.Contains(stderr, outOfMemory), strings.Contains(stderr, "cannot allocate memory"):
		return ErrMemory
	default:
		first, _, _ := strings.Cut(stderr, "\n")
		return fmt.Errorf("its process ended with %s (%w) %s", c.command.ProcessState, err, text.Line(first, 300))
	}
}

// headBuffer keeps the start of what is written to it.
type headBuffer struct{ kept bytes.Buffer }

func (h *headBuffer) Write(data []byte) (int, error) {
	const most = 16 << 10
	h.kept.Write(data[:min(len(data), most-h.kept.Len())])
	return len(data), nil
}

func (h *headBuffer) String() string { return strings.TrimSpace(h.kept.String()) }
