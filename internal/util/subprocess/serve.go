package subprocess

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"runtime/debug"
	"time"
)

// Arguments returns those that follow the job's own, if this process was started for the job.
func (j Job) Arguments() ([]string, bool) {
	if len(os.Args) < 2 || os.Args[1] != j.argument() {
		return nil, false
	}
	return os.Args[2:], true
}

// Parent is the child's end of the exchange.
type Parent struct {
	received chan json.RawMessage
	output   *json.Encoder
}

// Send gives the parent a value.
func (p *Parent) Send(value any) error { return p.output.Encode(value) }

// Receive takes the parent's next value.
func (p *Parent) Receive(into any) error { return json.Unmarshal(<-p.received, into) }

// Serve does the job and exits, if this process was started for it. Otherwise it returns at once.
func (j Job) Serve(do func(context.Context, *Parent) error) {
	if _, started := j.Arguments(); !started {
		return
	}
	debug.SetGCPercent(100) // whatever the program has set for its start
	parent := &Parent{received: make(chan json.RawMessage, 1), output: json.NewEncoder(os.Stdout)}
	os.Stdout = os.Stderr     // what a library prints must not reach the exchange
	log.SetOutput(io.Discard) // Helm's library logs values
	ctx, stop := context.WithCancel(context.Background())
	go parent.listen(stop)
	if err := do(ctx, parent); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// listen ends the process when the parent closes the exchange or dies, whether or not the job watches its context.
func (p *Parent) listen(stop context.CancelFunc) {
	input := json.NewDecoder(os.Stdin)
	for {
		var value json.RawMessage
		if err := input.Decode(&value); err != nil {
			break
		}
		p.received <- value
	}
	stop()
	time.Sleep(100 * time.Millisecond) // for the job to stop a program that it has started
	os.Exit(1)
}
