package cli

import (
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/kube/yamlfile"
	"github.com/belay/belay/internal/plan/clusterpolicy"
)

func (a *app) policy() *cobra.Command {
	command := &cobra.Command{Use: "policy", Short: "Work with the cluster's policy"}
	command.AddCommand(&cobra.Command{
		Use:   "check FILE",
		Short: "Check a policy before it is applied, and say what it asks for",
		Long: `Check a policy as a run would read it. FILE has the policy itself, or the ConfigMap belay-policy with the
policy in it, and - is standard input. An error names the file and the line. It needs no cluster.`,
		Args: argsBetween(1, 1),
		RunE: func(_ *cobra.Command, args []string) error { return a.checkPolicy(args[0]) },
	})
	return command
}

func (a *app) checkPolicy(name string) (err error) {
	file := os.Stdin
	if name == "-" {
		name = "standard input"
	} else if file, err = os.Open(name); err != nil {
		return err
	}
	defer file.Close()
	data, err := yamlfile.Read(name, file)
	if err != nil {
		return err
	}
	policy, err := clusterpolicy.ParseFile(name, data)
	if err != nil {
		return err
	}
	a.screen(os.Stdout).Policy(name, policy, time.Now())
	return nil
}
