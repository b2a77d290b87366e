package cli

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/release"
)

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
	f.BoolVar(&s.devel, "devel", false, "accept pre-release versions too")
	f.StringVar(&s.Repo, "repo", "", "the URL of the chart's repository")
	f.BoolVar(&s.PlainHTTP, "plain-http", false, "reach an OCI registry without TLS")
	s.defineAccess(f)
}

// defineAccess defines the flags that a fleet file has no keys for.
func (s *sourceFlags) defineAccess(f *pflag.FlagSet) {
	f.StringVar(&s.Fetch.Username, "username", "", "the repository's user")
	f.StringVar(&s.Fetch.Password, "password", "", "the repository's password")
	f.BoolVar(&s.Fetch.PassCredentials, "pass-credentials", false, "send the repository's credentials to every domain")
	alias(f, "pass-credentials-all", "pass-credentials")
	f.StringVar(&s.Fetch.CAFile, "ca-file", "", "the repository's certificate authority")
	f.StringVar(&s.Fetch.CertFile, "cert-file", "", "a client certificate for the repository")
	f.StringVar(&s.Fetch.KeyFile, "key-file", "", "the key of the client certificate")
	f.BoolVar(&s.Fetch.InsecureSkipTLSVerify, "insecure-skip-tls-verify", false,
		"do not verify the repository's certificate")
	f.BoolVar(&s.Fetch.Verify, "verify", false, "verify the chart's signature")
	f.StringVar(&s.Fetch.Keyring, "keyring", "", "the keys for --verify (default ~/.gnupg/pubring.gpg)")
	s.Fetch.Keyring = defaultKeyring()
	f.BoolVar(&s.Fetch.DependencyUpdate, "dependency-update", false, "fetch a chart folder's missing dependencies")
}

func defaultKeyring() string {
	userDir, _ := os.UserHomeDir() // only --verify needs it
	gnupgDir := cmp.Or(os.Getenv("GNUPGHOME"), filepath.Join(userDir, ".gnupg"))
	return filepath.Join(gnupgDir, "pubring.gpg")
}

func (s *sourceFlags) resolve(ref string, paths helmPaths) release.Source {
	from := s.Source
	from.Ref = ref
	if s.devel && from.Version == "" {
		from.Version = ">0.0.0-0"
	}
	from.Fetch.RepositoryConfig = paths.repositoryConfig
	from.Fetch.RepositoryCache = paths.repositoryCache
	from.Fetch.RegistryConfig = paths.registryConfig
	from.Fetch.ContentCache = paths.contentCache
	return from
}
