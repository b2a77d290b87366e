package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/internal/resource/fromflux"
	"github.com/belay/belay/internal/util/text"
)

func (a *app) convert() *cobra.Command {
	var account string
	command := &cobra.Command{
		Use:   "convert PATH...",
		Short: "Convert Flux's HelmReleases to BelayReleases",
		Long: "Print a BelayRelease for each HelmRelease in the files or folders, or in standard input for -.\n" +
			"Include the HelmRepositories that they refer to. Each field that cannot be converted is named. " +
			"If that would\nchange what is deployed, the BelayRelease is suspended, and the exit code is 1. " +
			"It uses no cluster.",
		Args: argsBetween(1, 1000),
		RunE: func(_ *cobra.Command, paths []string) error { return a.runConvert(paths, account) },
	}
	command.Flags().StringVar(&account, "service-account", "",
		"the `name` of the service account for a HelmRelease that has none")
	return command
}

func (a *app) runConvert(paths []string, account string) error {
	objects, err := source.ReadObjects(paths, os.Stdin)
	if err != nil {
		return err
	}
	results, err := fromflux.Convert(objects, fromflux.Defaults{Namespace: a.namespace, ServiceAccount: account})
	if err != nil {
		return err
	}
	blocked := 0
	for _, result := range results {
		fmt.Fprint(asText(os.Stdout), "---\n", result.YAML)
		for _, remark := range result.Remarks() {
			fmt.Fprintf(asText(os.Stderr), "%s: %s\n", text.Line(result.From, 400), text.Line(remark, 1000))
		}
		if len(result.Blockers) > 0 {
			blocked++
		}
	}
	if blocked > 0 {
		return errors.New(text.Count(blocked, "HelmRelease") + " could not be converted completely. " +
			"Deal with what is named above, and then remove spec.suspend from the result")
	}
	return nil
}
