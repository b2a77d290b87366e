package cli

import (
	"cmp"
	"errors"
	goflag "flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// helmPaths are Helm's global flags for where its repositories and logins are.
type helmPaths struct{ repositoryConfig, repositoryCache, registryConfig, contentCache string }

func (a *app) globalFlags(f *pflag.FlagSet) {
	c := &a.config
	f.StringVarP(&a.namespace, "namespace", "n", "", "the release's namespace")
	f.StringVar(&c.Kubeconfig, "kubeconfig", "", "the kubeconfig file")
	f.StringVar(&c.KubeContext, "kube-context", "", "the kubeconfig's context")
	f.StringVar(&c.TemporalAddress, "temporal-address", "", "use this Temporal and its workers, not the embedded engine")
	f.StringVar(&c.TemporalNamespace, "temporal-namespace", "", "the namespace in that Temporal")
	f.StringVar(&c.TemporalProfile, "temporal-profile", "", "a profile in Temporal's client configuration")
	f.StringVar(&c.TaskQueue, "task-queue", "", "the task queue of the cluster's workers (default belay)")
	f.StringVar(&c.KubeAPIServer, "kube-apiserver", "", "the API server's address")
	f.StringVar(&c.KubeToken, "kube-token", "", "a bearer token")
	f.StringVar(&c.KubeAsUser, "kube-as-user", "", "a user to impersonate")
	f.StringSliceVar(&c.KubeAsGroups, "kube-as-group", nil, "a group to impersonate")
	f.StringVar(&c.KubeCAFile, "kube-ca-file", "", "the API server's certificate authority")
	f.StringVar(&c.KubeTLSServerName, "kube-tls-server-name", "", "the name to expect in the API server's certificate")
	f.BoolVar(&c.KubeInsecure, "kube-insecure-skip-tls-verify", false, "do not verify the API server's certificate")
	f.Float32Var(&c.QPS, "qps", 0, "throttle requests to this many a second (default: leave it to the API server)")
	f.IntVar(&c.Burst, "burst-limit", 100, "the burst that --qps allows")
	f.StringVar(&a.helm.repositoryConfig, "repository-config", "", "Helm's repositories file")
	f.StringVar(&a.helm.repositoryCache, "repository-cache", "", "Helm's cache of repository indexes")
	f.StringVar(&a.helm.registryConfig, "registry-config", "", "Helm's registry logins")
	f.StringVar(&a.helm.contentCache, "content-cache", "", "Helm's cache of charts")
	f.StringVar(&a.colour, "color", "auto", "auto, always or never")
	f.BoolVar(&a.debug, "debug", false, "show the logs of Helm's and Kubernetes' libraries, which are not masked")
	alias(f, "colour", "color")
	a.klogFlags(f)
	for flag, variable := range map[string]string{
		"namespace": "HELM_NAMESPACE", "kube-context": "HELM_KUBECONTEXT", "kube-apiserver": "HELM_KUBEAPISERVER", "kube-token": "HELM_KUBETOKEN",
		"kube-as-user": "HELM_KUBEASUSER", "kube-as-group": "HELM_KUBEASGROUPS", "kube-ca-file": "HELM_KUBECAFILE",
		"kube-tls-server-name": "HELM_KUBETLS_SERVER_NAME", "kube-insecure-skip-tls-verify": "HELM_KUBEINSECURE_SKIP_TLS_VERIFY",
		"qps": "HELM_QPS", "burst-limit": "HELM_BURST_LIMIT", "debug": "HELM_DEBUG", "color": "HELM_COLOR", "task-queue": "BELAY_TASK_QUEUE",
	} {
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
		flag.Name, flag.Hidden = strings.ReplaceAll(flag.Name, "_", "-"), true
		f.AddFlag(flag)
		a.klog = append(a.klog, flag)
	})
}

// fromEnvironment sets a flag's default. As in Helm, a value that does not parse leaves the default as it is.
func fromEnvironment(f *pflag.FlagSet, name, variable string) {
	flag := f.Lookup(name)
	if value := os.Getenv(variable); value != "" && flag.Value.Set(value) != nil {
		_ = flag.Value.Set(flag.DefValue) // a failed parse may have zeroed it
	}
	flag.Usage += " [$" + variable + "]"
}

func alias(f *pflag.FlagSet, name, of string) {
	flag := *f.Lookup(of)
	flag.Name, flag.Shorthand, flag.Hidden, flag.Usage = name, "", true, "the same as --"+of
	f.AddFlag(&flag)
}

// refusal is the annotation of a flag of Helm's that Belay refuses. It holds the reason.
const refusal = "belay.dev/refused"

// refuse defines a switch of Helm's that Belay will not follow. Turning it off is fine.
func refuse(f *pflag.FlagSet, name, why string) {
	f.BoolFunc(name, "refused: "+why, func(value string) error {
		if on, err := strconv.ParseBool(value); err == nil && !on {
			return nil
		}
		return refusedFlag{name, why}
	})
	f.Lookup(name).Hidden, f.Lookup(name).Annotations = true, map[string][]string{refusal: {why}}
}

type refusedFlag struct{ name, why string }

func (r refusedFlag) Error() string { return fmt.Sprintf("--%s is refused: %s", r.name, r.why) }

// choice defines a flag whose value may be left out.
func choice(f *pflag.FlagSet, name, bare, usage string, set func(string) error) {
	f.Func(name, usage, set)
	f.Lookup(name).NoOptDefVal = bare
}

func (a *app) outputFlag(f *pflag.FlagSet) {
	f.StringVarP(&a.output, "output", "o", "", "table, json or yaml")
}

// limitFlags leave a limit nil unless it is given, so that a decision keeps the run's own.
func limitFlags(f *pflag.FlagSet, limits *release.Limits) {
	defaults := run.DefaultLimits()
	duration := func(name, usage string, standard time.Duration, into **release.Duration) {
		f.Func(name, fmt.Sprintf("%s (default %s)", usage, standard), func(value string) error {
			parsed, err := time.ParseDuration(value)
			if *into = new(release.Duration(parsed)); err != nil {
				return errors.New("give a duration with its unit, such as 90s or 5m")
			}
			return nil
		})
	}
	duration("timeout", "the `duration` that each step may take", defaults.Timeout, &limits.Timeout)
	duration("grace", "the `duration` for which trouble that may pass is borne, at least", defaults.Grace, &limits.Grace)
	duration("settle", "the `duration` for which a container with no readiness probe must stay up", defaults.Settle, &limits.Settle)
	f.Func("max-attempts", fmt.Sprintf("the `number` of failures before a pause (default %d)", defaults.MaxAttempts), func(value string) error {
		parsed, err := strconv.Atoi(value)
		if limits.MaxAttempts = &parsed; err != nil {
			return errors.New("give a whole number")
		}
		return nil
	})
}

func valueFlags(f *pflag.FlagSet, v *source.ValueFlags) {
	f.StringSliceVarP(&v.ValueFiles, "values", "f", nil, "a values file or URL")
	f.StringArrayVar(&v.Values, "set", nil, "set values: a=1,b.c=2")
	f.StringArrayVar(&v.StringValues, "set-string", nil, "set values as strings")
	f.StringArrayVar(&v.FileValues, "set-file", nil, "set values from files: a=PATH")
	f.StringArrayVar(&v.JSONValues, "set-json", nil, "set values from JSON")
	f.StringArrayVar(&v.LiteralValues, "set-literal", nil, "set one value to a literal string")
}

// sourceFlags are those that say how to fetch a source.
type sourceFlags struct {
	release.Source
	devel bool
}

func (s *sourceFlags) define(f *pflag.FlagSet) {
	f.StringVar(&s.Version, "version", "", "the chart's version, or a constraint")
	f.BoolVar(&s.devel, "devel", false, "take pre-release versions too")
	f.StringVar(&s.Repo, "repo", "", "the URL of the chart's repository")
	f.BoolVar(&s.PlainHTTP, "plain-http", false, "reach an OCI registry without TLS")
	s.defineAccess(f)
}

// defineAccess defines the flags that a fleet file has no keys for.
func (s *sourceFlags) defineAccess(f *pflag.FlagSet) {
	user, _ := os.UserHomeDir() // only --verify needs it
	f.StringVar(&s.Fetch.Username, "username", "", "the repository's user")
	f.StringVar(&s.Fetch.Password, "password", "", "the repository's password")
	f.BoolVar(&s.Fetch.PassCredentials, "pass-credentials", false, "send them to every domain")
	alias(f, "pass-credentials-all", "pass-credentials")
	f.StringVar(&s.Fetch.CAFile, "ca-file", "", "the repository's certificate authority")
	f.StringVar(&s.Fetch.CertFile, "cert-file", "", "a client certificate for the repository")
	f.StringVar(&s.Fetch.KeyFile, "key-file", "", "that certificate's key")
	f.BoolVar(&s.Fetch.InsecureSkipTLSVerify, "insecure-skip-tls-verify", false, "do not verify the repository's certificate")
	f.BoolVar(&s.Fetch.Verify, "verify", false, "verify the chart's signature")
	f.StringVar(&s.Fetch.Keyring, "keyring", "", "the keys for --verify (default ~/.gnupg/pubring.gpg)")
	s.Fetch.Keyring = filepath.Join(cmp.Or(os.Getenv("GNUPGHOME"), filepath.Join(user, ".gnupg")), "pubring.gpg")
	f.BoolVar(&s.Fetch.DependencyUpdate, "dependency-update", false, "fetch a chart folder's missing dependencies")
}

func (s *sourceFlags) resolve(ref string, paths helmPaths) release.Source {
	from := s.Source
	if from.Ref = ref; s.devel && from.Version == "" {
		from.Version = ">0.0.0-0"
	}
	from.Fetch.RepositoryConfig, from.Fetch.RepositoryCache = paths.repositoryConfig, paths.repositoryCache
	from.Fetch.RegistryConfig, from.Fetch.ContentCache = paths.registryConfig, paths.contentCache
	return from
}

func repairFlags(f *pflag.FlagSet, force *bool, replace *[]string) {
	f.BoolVar(force, "force-conflicts", false, "take over fields that something else has set")
	f.StringSliceVar(replace, "replace-object", nil, "delete this `Kind/name` and create it anew")
}

var shellSafe = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// quote makes s one word for a POSIX shell.
func quote(s string) string {
	if shellSafe.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// reachFlags are the names and values of the flags that choose a cluster and a Temporal. A token is left out, since it is a secret.
func (a *app) reachFlags() [][2]string {
	c := a.config
	return [][2]string{
		{"kubeconfig", c.Kubeconfig}, {"kube-context", c.KubeContext}, {"kube-apiserver", c.KubeAPIServer},
		{"kube-ca-file", c.KubeCAFile}, {"kube-tls-server-name", c.KubeTLSServerName},
		{"kube-as-user", c.KubeAsUser}, {"kube-as-group", strings.Join(c.KubeAsGroups, ",")},
		{"temporal-address", c.TemporalAddress}, {"temporal-namespace", c.TemporalNamespace},
		{"temporal-profile", c.TemporalProfile}, {"task-queue", c.TaskQueue},
	}
}

// reach is the flags that a suggested command needs in order to reach the same cluster and Temporal.
func (a *app) reach() string {
	var flags string
	for _, flag := range a.reachFlags() {
		if flag[1] != "" {
			flags += " --" + flag[0] + " " + quote(flag[1])
		}
	}
	return flags
}
