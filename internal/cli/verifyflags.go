package cli

import (
	"strconv"

	"github.com/spf13/pflag"

	"github.com/belay/belay/internal/plan/verifyfile"
	"github.com/belay/belay/release"
)

func verifyFlags(f *pflag.FlagSet, v *release.Verification) {
	testFlag(f, func(test bool) { v.Test = test })
	soakFlag(f, func(soak release.Duration) { v.Soak = soak })
	verifyFileFlags(f, &v.Checks, &v.Readiness)
}

func testFlag(f *pflag.FlagSet, set func(bool)) {
	f.BoolFunc("test", "run the chart's tests once it is ready", func(value string) error {
		parsed, err := strconv.ParseBool(value)
		set(parsed)
		return err
	})
}

func soakFlag(f *pflag.FlagSet, set func(release.Duration)) {
	f.Func("soak", "watch the release for this `duration` once it is ready", func(value string) error {
		parsed, err := parseDuration(value)
		set(parsed)
		return err
	})
}

// verifyFileFlags may each be given more than once.
func verifyFileFlags(f *pflag.FlagSet, checks *[]release.Check, rules *[]release.ReadinessRule) {
	f.Func("checks", "a `file` of Prometheus queries that must hold during the soak", func(path string) error {
		read, err := verifyfile.Checks(path)
		*checks = append(*checks, read...)
		return err
	})
	f.Func("readiness", "a `file` of rules in CEL that say when custom resources are ready", func(path string) error {
		read, err := verifyfile.Rules(path)
		*rules = append(*rules, read...)
		return err
	})
}
