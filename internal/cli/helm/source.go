package helm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/release"
)

// adaptSource puts a command's last argument, which is its source, in a form that the library takes.
func adaptSource(command *cobra.Command, takesYAML bool) {
	run := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		last := len(args) - 1
		from, err := source.Pinned(sourceOf(command, args[last]))
		if err != nil {
			return err
		}
		args[last] = from.Ref
		if from.Version == "" {
			_ = command.Flags().Set("version", "") // it is a string
		}
		if !takesYAML || !source.IsYAML(from) {
			return run(command, args)
		}
		if slices.ContainsFunc(valueFlags, command.Flags().Changed) {
			return errors.New("values apply only to charts, and this source is Kustomize or plain YAML")
		}
		dir, err := os.MkdirTemp("", "belay-template-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		args[last], err = saveAsChart(command.Context(), from, dir)
		if err != nil {
			return err
		}
		return run(command, args)
	}
}

var valueFlags = []string{"values", "set", "set-string", "set-file", "set-json", "set-literal"}

func sourceOf(command *cobra.Command, ref string) release.Source {
	flag := func(name string) string { return command.Flag(name).Value.String() }
	return release.Source{
		Ref:       ref,
		Repo:      flag("repo"),
		Version:   flag("version"),
		PlainHTTP: flag("plain-http") == "true",
		Fetch: release.Fetch{
			Username:              flag("username"),
			Password:              flag("password"),
			CAFile:                flag("ca-file"),
			CertFile:              flag("cert-file"),
			KeyFile:               flag("key-file"),
			InsecureSkipTLSVerify: flag("insecure-skip-tls-verify") == "true",
			RegistryConfig:        flag("registry-config"),
		},
	}
}

const noValue = "<no value>"

// asTemplate makes a template that prints a text.
var asTemplate = strings.NewReplacer("{{", `{{"{{"}}`)

// saveAsChart writes Kustomize's output or plain YAML into the folder as a chart that renders just that.
func saveAsChart(ctx context.Context, from release.Source, dir string) (archive string, _ error) {
	loaded, err := source.Loader{Stdin: os.Stdin, Progress: os.Stderr}.Load(ctx, from)
	if err != nil {
		return "", err
	}
	made := &chart.Chart{Metadata: &chart.Metadata{APIVersion: chart.APIVersionV2, Name: loaded.Name, Version: "0.0.0"}}
	for i, file := range loaded.Files {
		if bytes.Contains(file.Data, []byte(noValue)) {
			return "", fmt.Errorf("%s has the text %s, which Helm's template would take out; "+
				"belay plan and belay install keep it", file.Name, noValue)
		}
		// The number keeps the names apart and in order. To Helm, a name that starts with _ is no manifest.
		name := fmt.Sprintf("templates/%05d-%s", i+1, path.Base(file.Name))
		made.Templates = append(made.Templates,
			&common.File{Name: name, Data: []byte(asTemplate.Replace(string(file.Data)))})
	}
	return chartutil.Save(made, dir)
}
