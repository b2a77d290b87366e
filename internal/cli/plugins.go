package cli

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"
)

// Helm's library gives a plugin this process's environment, and its first argument as HELM_BIN.

// helmPathVariable has the path by which a plugin calls this program as Helm, when it has no link to call.
const helmPathVariable = "BELAY_AS_HELM"

// offerHelmToPlugins makes HELM_BIN a program with Helm's command line.
func offerHelmToPlugins(isHelm bool) {
	if path, err := os.Executable(); err == nil && !isHelm {
		// Nobody else spells it so, and a plugin can still call Belay by its path.
		dir, name := filepath.Split(path)
		os.Args[0] = dir + "." + string(filepath.Separator) + name
		setenv(helmPathVariable, os.Args[0])
	}
	setenv("HELM_BIN", os.Args[0])
}

// otherVariables are those of the global flags that globalFlagVariables lacks.
var otherVariables = map[string]string{
	"kubeconfig":        "KUBECONFIG",
	"kube-as-group":     "HELM_KUBEASGROUPS",
	"registry-config":   "HELM_REGISTRY_CONFIG",
	"repository-config": "HELM_REPOSITORY_CONFIG",
	"repository-cache":  "HELM_REPOSITORY_CACHE",
	"content-cache":     "HELM_CONTENT_CACHE",
}

// tellPlugins passes on the global flags that were given.
func tellPlugins(f *pflag.FlagSet) {
	f.Visit(func(flag *pflag.Flag) {
		value := flag.Value.String()
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			value = strings.Join(list.GetSlice(), ",")
		}
		if variable := globalFlagVariables[flag.Name] + otherVariables[flag.Name]; variable != "" {
			setenv(variable, value)
		}
	})
}

func setenv(name, value string) {
	_ = os.Setenv(name, value) // it fails only for a NUL, which no argument can hold
}
