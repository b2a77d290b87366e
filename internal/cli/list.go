package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/belay/belay/internal/cli/helm"
	"github.com/belay/belay/internal/cli/view"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

// listFlags say which releases to list, and how.
type listFlags struct {
	everywhere, held, onlyNames, byDate, reverse bool
	pattern                                      string
	byRecord                                     helm.Filter
	offset, most                                 int
}

func (l *listFlags) define(f *pflag.FlagSet) {
	f.BoolVarP(&l.everywhere, "all-namespaces", "A", false, "look in every namespace")
	f.BoolVar(&l.held, "held", false,
		"list only what needs a person: on hold, unfinished, partly deployed, or whose Belay process has died")
	f.BoolVarP(&l.onlyNames, "short", "q", false, "print only the names")
	f.StringVarP(&l.pattern, "filter", "f", "", "list only the releases whose names match this regular `expression`")
	f.StringVarP(&l.byRecord.Selector, "selector", "l", "", "list only the releases whose release Secrets have "+
		"these `labels`")
	for status, into := range map[string]*bool{
		"deployed": &l.byRecord.Deployed, "failed": &l.byRecord.Failed, "pending": &l.byRecord.Pending,
		"superseded": &l.byRecord.Superseded, "uninstalled": &l.byRecord.Uninstalled,
		"uninstalling": &l.byRecord.Uninstalling,
	} {
		f.BoolVar(into, status, false, "list the releases whose Helm status is "+status)
	}
	f.BoolVarP(&l.byDate, "date", "d", false, "sort by the time of the last update")
	f.BoolVarP(&l.reverse, "reverse", "r", false, "reverse the order")
	f.IntVar(&l.offset, "offset", 0, "skip this many releases at the start of the list")
	f.IntVarP(&l.most, "max", "m", 0, "list at most this many releases")
}

func (a *app) list() *cobra.Command {
	var flags listFlags
	command := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List releases",
		Args:    argsBetween(0, 0),
		RunE: a.withClient(func(ctx context.Context, client *starter.Client, _ []string) error {
			lines, err := a.releases(ctx, client, flags)
			if err != nil {
				return err
			}
			// Scripts that ask for releases get no fleet or plan, unless they ask for all that needs a person.
			if !flags.onlyNames && flags.byRecord == (helm.Filter{}) && (flags.held || a.output == formatTable) {
				others, err := a.othersOnHold(ctx, client, flags)
				if err != nil && flags.held {
					return err
				}
				logs.Dropped(ctx, "listing fleets and plans", err)
				lines = append(lines, others...)
			}
			lines = flags.arrange(lines)
			if len(lines) == 0 && !flags.everywhere && !flags.onlyNames && a.output == formatTable {
				defer fmt.Fprintf(asText(os.Stderr),
					"Only the namespace %s was searched. Add -A for all namespaces.\n", a.namespace)
			}
			if !flags.onlyNames {
				return printResult(a, lines, func(screen view.Screen) { screen.List(lines) })
			}
			names := []string{}
			for _, line := range lines {
				names = append(names, line.Release)
			}
			return printResult(a, names, func(screen view.Screen) { screen.Names(names) })
		}),
	}
	flags.define(command.Flags())
	a.outputFlag(command.Flags())
	return command
}

func (a *app) releases(ctx context.Context, client *starter.Client, flags listFlags) ([]release.Revision, error) {
	pattern, err := regexp.Compile(flags.pattern)
	if err != nil {
		return nil, fmt.Errorf("--filter: %w", err)
	}
	lines, err := client.List(ctx, flags.namespace(a))
	if err == nil && flags.byRecord != (helm.Filter{}) {
		lines, err = a.thoseThatHelmLists(ctx, client, lines, flags)
	}
	return slices.DeleteFunc(lines, func(line release.Revision) bool {
		return !pattern.MatchString(line.Release) || flags.held && line.Attention == ""
	}), err
}

// othersOnHold has the rows of what needs a person, and is no revision.
func (a *app) othersOnHold(ctx context.Context, client *starter.Client, flags listFlags) ([]release.Revision, error) {
	readFleets := parallel.Begin(func() ([]release.Revision, error) { return a.heldFleets(ctx, flags) })
	proposed, err := client.Proposed(ctx, flags.namespace(a))
	proposed = slices.DeleteFunc(proposed, func(row release.Revision) bool {
		matches, _ := regexp.MatchString(flags.pattern, row.Release) // it has compiled for the releases
		return !matches
	})
	fleets, fleetsErr := readFleets()
	return slices.Concat(proposed, fleets), cmp.Or(err, fleetsErr)
}

func (l *listFlags) namespace(a *app) string {
	if l.everywhere {
		return starter.AllNamespaces
	}
	return a.namespace
}

// heldFleets has a row for each fleet that needs a person. Its members can all look well, as at the gate of a wave.
func (a *app) heldFleets(ctx context.Context, flags listFlags) (lines []release.Revision, _ error) {
	fleets := starter.NewFleets(a.config, starter.FleetOptions{Namespace: a.namespace})
	defer fleets.Close()
	rollouts, err := fleets.List(ctx, flags.namespace(a))
	for _, rollout := range rollouts {
		matches, _ := regexp.MatchString(flags.pattern, rollout.Release) // it has compiled for the releases
		if matches && (rollout.Phase.Held() || rollout.OwnerLost) {
			lines = append(lines, release.Revision{
				Fleet:     rollout.Name,
				Release:   rollout.Release,
				Namespace: rollout.Home.Namespace,
				Phase:     rollout.Phase,
				OwnerLost: rollout.OwnerLost,
				Chart:     rollout.Chart,
				UpdatedAt: rollout.UpdatedAt,
				Decisions: rollout.Decisions,
				Live:      fmt.Sprintf("%d of %d members", rollout.Done, rollout.Members),
				Attention: cmp.Or(rollout.Why, "see belay fleet status "+rollout.Name),
			})
		}
	}
	return lines, err
}

// thoseThatHelmLists also has those that are uninstalled or superseded, which Belay's own list leaves out.
func (a *app) thoseThatHelmLists(
	ctx context.Context, client *starter.Client, latest []release.Revision, flags listFlags,
) ([]release.Revision, error) {
	namespace := a.namespace
	if flags.everywhere {
		namespace = ""
	}
	records, err := helm.RecordsIn(a.config, namespace)
	if err != nil {
		return nil, err
	}
	listed, err := records.List(flags.byRecord)
	lines := []release.Revision{}
	for _, content := range listed {
		isIt := func(line release.Revision) bool {
			return line.Namespace == content.Namespace && line.Release == content.Name &&
				line.Revision == content.Version
		}
		rows := latest
		if !slices.ContainsFunc(rows, isIt) {
			rows, err = client.History(ctx, content.Namespace, content.Name)
		}
		if err != nil {
			return nil, err
		}
		if at := slices.IndexFunc(rows, isIt); at >= 0 {
			lines = append(lines, rows[at])
		}
	}
	return lines, err
}

func (l *listFlags) arrange(lines []release.Revision) []release.Revision {
	if l.byDate {
		slices.SortStableFunc(lines, func(a, b release.Revision) int { return a.UpdatedAt.Compare(b.UpdatedAt) })
	}
	if l.reverse {
		slices.Reverse(lines)
	}
	lines = lines[min(max(l.offset, 0), len(lines)):]
	if l.most > 0 {
		lines = lines[:min(l.most, len(lines))]
	}
	return lines
}
