package e2e

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/stretchr/testify/require"
)

var raceEverywhere = flag.Bool("race-everywhere", false, "give every test the program that has the race detector")

// buildBelay builds the program as it is released, or with the race detector, into a folder of the scratch one.
func buildBelay(folder string, withRaceDetector bool) (string, error) {
	program := filepath.Join(scratch, folder, "belay")
	build := exec.Command("go", "build", "-tags", "disable_grpc_modules", "-ldflags", "-s -w", "-o", program)
	if withRaceDetector {
		// SQLite is translated from C, and would take most of the time.
		build.Args = append(build.Args, "-race", "-gcflags", "modernc.org/...=-race=false")
		build.Env = append(os.Environ(), "CGO_ENABLED=1")
	}
	build.Args = append(build.Args, "../../cmd/belay")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building belay: %w\n%s", err, output)
	}
	return program, nil
}

var racingProgram = sync.OnceValues(func() (string, error) { return buildBelay("racing", true) })

// racing is the same user with an engine of its own, and a program that has the race detector. A race in a command or a
// worker makes it exit 66, and one in an engine is found in its log.
func (w world) racing() world {
	program, err := racingProgram()
	require.NoError(w.t, err)
	w.program = program
	return w.elsewhere()
}

// racingAtFirst gives the race detector to the first sequences of a model. It makes them several times slower, so a
// long sweep would take hours if all had it.
func (w world) racingAtFirst(sequence int) world {
	if sequence < usualSequences {
		return w.racing()
	}
	return w.elsewhere()
}

var plainProgram = sync.OnceValues(func() (string, error) { return buildBelay("plain", false) })

// neverRacing is the same user with an engine of its own, and a program that has no race detector even if all other
// tests have one. It is for tests of limits on memory or time, which the detector itself would pass.
func (w world) neverRacing() world {
	if *raceEverywhere {
		var err error
		w.program, err = plainProgram()
		require.NoError(w.t, err)
	}
	return w.elsewhere()
}

func racesInEngineLogs() error {
	logs, err := filepath.Glob(filepath.Join(scratch, "home*", "engine.log*"))
	for _, log := range logs {
		logged, _ := os.ReadFile(log) // a test may have made it unreadable
		if _, report, found := bytes.Cut(logged, []byte("WARNING: DATA RACE")); found {
			err = errors.Join(err, fmt.Errorf("%s has a data race:%.4000s", log, report))
		}
	}
	return err
}
