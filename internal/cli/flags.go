package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/pflag"

	"github.com/belay/belay/release"
)

// fromEnvironment sets a flag's default. As in Helm, a value that does not parse leaves the default as it is.
func fromEnvironment(f *pflag.FlagSet, name, variable string) {
	flag := f.Lookup(name)
	flag.Usage += " [$" + variable + "]"
	value := os.Getenv(variable)
	if value == "" {
		return
	}
	if err := flag.Value.Set(value); err != nil {
		_ = flag.Value.Set(flag.DefValue) // a failed parse may have zeroed it
	}
}

// alias defines a hidden second name for a flag.
func alias(f *pflag.FlagSet, name, of string) {
	flag := *f.Lookup(of)
	flag.Name = name
	flag.Shorthand = ""
	flag.Hidden = true
	flag.Usage = "the same as --" + of
	f.AddFlag(&flag)
}

// refusalAnnotation is the annotation of a flag of Helm's that Belay refuses. It holds the reason.
const refusalAnnotation = "belay.dev/refused"

// refuse defines a switch of Helm's that Belay will not follow. Turning it off is fine.
func refuse(f *pflag.FlagSet, name, why string) {
	f.BoolFunc(name, "refused: "+why, func(value string) error {
		if on, err := strconv.ParseBool(value); err == nil && !on {
			return nil
		}
		return refusedFlagError{name, why}
	})
	flag := f.Lookup(name)
	flag.Hidden = true
	flag.Annotations = map[string][]string{refusalAnnotation: {why}}
}

type refusedFlagError struct{ name, why string }

func (r refusedFlagError) Error() string { return fmt.Sprintf("--%s is refused: %s", r.name, r.why) }

// optionalValueFlag defines a flag whose value may be left out, and is then bare.
func optionalValueFlag(f *pflag.FlagSet, name, bare, usage string, set func(string) error) {
	f.Func(name, usage, set)
	f.Lookup(name).NoOptDefVal = bare
}

// durationFlag sets *into only if the flag is given. The default is just shown in the help.
func durationFlag(f *pflag.FlagSet, into **release.Duration, name string, shownDefault time.Duration, usage string) {
	f.Func(name, fmt.Sprintf("%s (default %s)", usage, shownDefault), func(value string) error {
		parsed, err := time.ParseDuration(value)
		if err != nil {
			return errors.New("give a duration with its unit, such as 90s or 5m")
		}
		*into = new(release.Duration(parsed))
		return nil
	})
}

// zeroMeansDefault has a duration's flag take 0 as Helm 4 does.
func zeroMeansDefault(flag *pflag.Flag, usual time.Duration) {
	flag.Value = orDefault{flag.Value, usual}
}

type orDefault struct {
	pflag.Value
	usual time.Duration
}

func (o orDefault) Set(value string) error {
	if parsed, err := time.ParseDuration(value); err == nil && parsed == 0 {
		value = o.usual.String()
	}
	return o.Value.Set(value)
}

// waitFlag defines a duration that is zero unless it is given.
func waitFlag(f *pflag.FlagSet, into *release.Duration, name, usage string) {
	f.Func(name, usage, func(value string) error {
		parsed, err := parseDuration(value)
		*into = parsed
		return err
	})
}

func parseDuration(value string) (release.Duration, error) {
	parsed, err := time.ParseDuration(value)
	if err != nil || parsed < 0 {
		return 0, errors.New("give a duration with its unit, such as 90s or 5m")
	}
	return release.Duration(parsed), nil
}

func oneOf(value string, allowed ...string) error {
	if !slices.Contains(allowed, value) {
		return fmt.Errorf("choose one of %v", allowed)
	}
	return nil
}
