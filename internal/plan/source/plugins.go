package source

import (
	"bytes"
	"os"
	"strings"

	"helm.sh/helm/v4/pkg/cli"
	"helm.sh/helm/v4/pkg/getter"
)

// decryptedSuffix ends the name of the copy that helm-secrets' own commands hand over.
const decryptedSuffix = ".dec"

// isPluginURL reports whether a plugin reads it, as helm-secrets does for secrets:// and helm-s3 for s3://.
func isPluginURL(name string) bool {
	if _, isHelms := getterFor(name, getter.Getters()); isHelms || !strings.Contains(name, "://") {
		return false
	}
	_, isKnown := getterFor(name, getter.All(cli.New()))
	return isKnown
}

// withPlugins is Helm's getters and those of its plugins, which note all that they give.
func withPlugins(given *[]string) getter.Providers {
	providers := getter.All(cli.New())
	for i := len(getter.Getters()); i < len(providers); i++ {
		create := providers[i].New
		providers[i].New = func(options ...getter.Option) (getter.Getter, error) {
			plugin, err := create(options...)
			return notingGetter{plugin, given}, err
		}
	}
	return providers
}

type notingGetter struct {
	getter.Getter
	given *[]string
}

func (g notingGetter) Get(url string, options ...getter.Option) (*bytes.Buffer, error) {
	body, err := g.Getter.Get(url, options...)
	if err == nil {
		*g.given = append(*g.given, body.String())
	}
	return body, err
}

// decryptedFiles is the content of each --set-file that helm-secrets has decrypted.
func decryptedFiles(flags ValueFlags) (contents []string) {
	for argument := range strings.SplitSeq(strings.Join(flags.FileValues, ","), ",") {
		if _, path, _ := strings.Cut(argument, "="); strings.HasSuffix(path, decryptedSuffix) {
			content, _ := os.ReadFile(path) // Helm's parser reports one that cannot be read
			contents = append(contents, string(content))
		}
	}
	return contents
}
