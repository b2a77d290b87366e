package cli

import (
	"cmp"
	goflag "flag"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"github.com/belay/belay/internal/util/text"
)

// helmPaths are Helm's global flags for where its repositories and logins are.
type helmPaths struct{ repositoryConfig, repositoryCache, registryConfig, contentCache string }

// globalFlagVariables are the environment variables that set the defaults of global flags.
var globalFlagVariables = map[string]string{
	"namespace":                     "HELM_NAMESPACE",
	"kube-context":                  "HELM_KUBECONTEXT",
	"kube-apiserver":                "HELM_KUBEAPISERVER",
	"kube-token":                    "HELM_KUBETOKEN",
	"kube-as-user":                  "HELM_KUBEASUSER",
	"kube-ca-file":                  "HELM_KUBECAFILE",
	"kube-tls-server-name":          "HELM_KUBETLS_SERVER_NAME",
	"kube-insecure-skip-tls-verify": "HELM_KUBEINSECURE_SKIP_TLS_VERIFY",
	"qps":                           "HELM_QPS",
	"burst-limit":                   "HELM_BURST_LIMIT",
	"debug":                         "HELM_DEBUG",
	"color":                         "HELM_COLOR",
	"task-queue":                    "BELAY_TASK_QUEUE",
}

func (a *app) globalFlags(f *pflag.FlagSet) {
	c := &a.config
	f.StringVarP(&a.namespace, "namespace", "n", "", "the release's namespace")
	f.StringVar(&c.Kubeconfig, "kubeconfig", "", "the kubeconfig file")
	f.StringVar(&c.KubeContext, "kube-context", "", "the kubeconfig's context")
	f.StringVar(&c.TemporalAddress, "temporal-address", "",
		"use this Temporal and its workers, not the embedded engine")
	f.StringVar(&c.TemporalNamespace, "temporal-namespace", "", "the namespace in that Temporal")
	f.StringVar(&c.TemporalProfile, "temporal-profile", "", "a profile in Temporal's client configuration")
	f.StringVar(&c.TaskQueue, "task-queue", "", "the task queue of the cluster's workers (default belay)")
	f.StringVar(&c.KubeAPIServer, "kube-apiserver", "", "the API server's address")
	f.StringVar(&c.KubeToken, "kube-token", "", "a bearer token for the API server")
	f.StringVar(&c.KubeAsUser, "kube-as-user", "", "a user to impersonate")
	f.StringArrayVar(&c.KubeAsGroups, "kube-as-group", nil, "a group to impersonate [$HELM_KUBEASGROUPS]")
	c.KubeAsGroups = strings.FieldsFunc(os.Getenv("HELM_KUBEASGROUPS"), func(r rune) bool { return r == ',' })
	f.StringVar(&c.KubeCAFile, "kube-ca-file", "", "the API server's certificate authority")
	f.StringVar(&c.KubeTLSServerName, "kube-tls-server-name", "", "the name to expect in the API server's certificate")
	f.BoolVar(&c.KubeInsecure, "kube-insecure-skip-tls-verify", false, "do not verify the API server's certificate")
	f.Float32Var(&c.QPS, "qps", 0, "throttle requests to this many a second (default: leave it to the API server)")
	f.IntVar(&c.Burst, "burst-limit", 100, "the burst that --qps allows")
	f.StringVar(&a.helm.repositoryConfig, "repository-config", "", "Helm's repositories file")
	f.StringVar(&a.helm.repositoryCache, "repository-cache", "", "Helm's cache of repository indexes")
	f.StringVar(&a.helm.registryConfig, "registry-config", "", "Helm's registry logins")
	f.StringVar(&a.helm.contentCache, "content-cache", "", "Helm's cache of charts")
	f.StringVar(&a.colour, "color", "auto", "when to use colour: auto, always or never")
	f.BoolVar(&a.debug, "debug", false, "show the logs of Helm's and Kubernetes' libraries, which are not masked")
	alias(f, "colour", "color")
	a.klogFlags(f)
	for flag, variable := range globalFlagVariables {
		fromEnvironment(f, flag, variable)
	}
	if os.Getenv("NO_COLOR") != "" {
		a.colour = "never"
	}
}

// klogFlags are Helm's hidden flags for the Kubernetes client's own log, such as -v. Giving one turns that log on.
func (a *app) klogFlags(f *pflag.FlagSet) {
	theirs := goflag.NewFlagSet("klog", goflag.ContinueOnError)
	klog.InitFlags(theirs)
	theirs.VisitAll(func(their *goflag.Flag) {
		flag := pflag.PFlagFromGoFlag(their)
		flag.Name = strings.ReplaceAll(flag.Name, "_", "-")
		flag.Hidden = true
		f.AddFlag(flag)
		a.klog = append(a.klog, flag)
	})
}

func (a *app) outputFlag(f *pflag.FlagSet) {
	f.StringVarP(&a.output, "output", "o", "", "table, json or yaml")
}

// formatAnnotation has the further format that a command's -o takes.
const formatAnnotation = "belay.dev/format"

func allowFormat(f *pflag.FlagSet, format string) {
	flag := f.Lookup("output")
	flag.Usage = "table, json, yaml or " + format
	flag.Annotations = map[string][]string{formatAnnotation: {format}}
}

func allowsFormat(f *pflag.FlagSet, format string) bool {
	flag := f.Lookup("output")
	return flag != nil && slices.Contains(flag.Annotations[formatAnnotation], format)
}

// flagValue is a flag with the value that it was given.
type flagValue struct{ name, value string }

// connectionFlags are the flags that choose a cluster and a Temporal. A token is left out, since it is a secret.
func (a *app) connectionFlags() []flagValue {
	c := a.config
	// A plugin gets --kubeconfig as a variable, which the person who reads the suggestion may not have.
	if paths := filepath.SplitList(os.Getenv("KUBECONFIG")); os.Getenv("HELM_PLUGIN_NAME") != "" && len(paths) == 1 {
		c.Kubeconfig = cmp.Or(c.Kubeconfig, paths[0])
	}
	flags := []flagValue{
		{"kubeconfig", c.Kubeconfig},
		{"kube-context", c.KubeContext},
		{"kube-apiserver", c.KubeAPIServer},
		{"kube-ca-file", c.KubeCAFile},
		{"kube-tls-server-name", c.KubeTLSServerName},
		{"kube-as-user", c.KubeAsUser},
		{"temporal-address", c.TemporalAddress},
		{"temporal-namespace", c.TemporalNamespace},
		{"temporal-profile", c.TemporalProfile},
		{"task-queue", c.TaskQueue},
	}
	for _, group := range c.KubeAsGroups {
		flags = append(flags, flagValue{"kube-as-group", group})
	}
	return flags
}

// connectionArgs is what to append to a suggested command, so that it uses the same cluster and Temporal.
func (a *app) connectionArgs() string {
	var args string
	for _, flag := range a.connectionFlags() {
		if flag.value != "" {
			args += " --" + flag.name + " " + text.ShellWord(flag.value)
		}
	}
	return args
}
