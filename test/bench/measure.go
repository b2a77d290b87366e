//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/temporal/enginedir"
)

// helmAtItsBest turns off the client-side throttle, which would flatter Belay.
var helmAtItsBest = []string{"--wait", "--qps", "1000", "--burst-limit", "1000"}

// samples are times in seconds.
type samples []float64

func (s samples) median() float64 { return slices.Sorted(slices.Values(s))[len(s)/2] }

func (s samples) String() string {
	return fmt.Sprintf("%.2f (%.2f–%.2f)", s.median(), slices.Min(s), slices.Max(s))
}

// cost is what one command took.
type cost struct {
	seconds float64
	peakMiB int
}

func (b *bench) run(program string, args ...string) cost {
	command := exec.Command(program, args...)
	began := time.Now()
	if said, err := command.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v: %v\n%s", args, err, said))
	}
	return cost{time.Since(began).Seconds(), int(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss >> 10)}
}

// enginePID is that of this benchmark's own engine, which holds its folder's lock.
func enginePID() int {
	engine, running := must(enginedir.Find("")).Running()
	if !running {
		panic("the engine is not running")
	}
	return engine.PID
}

// engineMiB reads VmRSS, the engine's memory now, or VmHWM, its peak.
func engineMiB(field string) int { return processMiB(enginePID(), field) }

func processMiB(pid int, field string) int {
	status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))
	return must(strconv.Atoi(string(regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(status)[1]))) >> 10
}

// childrenMiB is the anonymous memory of a process's children. They share the program's file with it.
func childrenMiB(pid int) (sum int) {
	isChild := regexp.MustCompile(fmt.Sprintf(`(?s)PPid:\s*%d\n.*RssAnon:\s*(\d+)`, pid))
	for _, path := range must(filepath.Glob("/proc/[0-9]*/status")) {
		status, _ := os.ReadFile(path) // it may have ended
		if found := isChild.FindSubmatch(status); found != nil {
			sum += must(strconv.Atoi(string(found[1]))) >> 10
		}
	}
	return sum
}

func engineCPUSeconds() float64 {
	fields := strings.Fields(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", enginePID())))))
	return float64(must(strconv.Atoi(fields[13]))+must(strconv.Atoi(fields[14]))) / 100
}

func until(done func() bool) {
	deadline := time.Now().Add(10 * time.Minute)
	for !done() {
		if time.Now().After(deadline) {
			panic("the cluster never got there")
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// rest lets the cluster finish with one turn before the next is timed.
func (b *bench) rest() {
	last := ""
	until(func() bool {
		time.Sleep(500 * time.Millisecond)
		before := last
		last = must(b.Client.CoreV1().Pods("").List(ctx, meta.ListOptions{Limit: 1})).ResourceVersion
		return before == last
	})
}
