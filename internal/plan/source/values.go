package source

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/cli/values"
	"helm.sh/helm/v4/pkg/getter"

	"github.com/belay/belay/internal/kube/yamlfile"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// ValueFlags are Helm's -f and --set flags.
type ValueFlags = values.Options

// Values merges the flags as Helm does. Belay reads the files, and hands Helm's parser their sum.
// sensitive are the texts that came from a secrets plugin.
func Values(flags ValueFlags, stdin io.Reader) (_ release.Values, sensitive []string, _ error) {
	getters := getter.Getters()
	var fromPlugins []string
	if strings.Contains(strings.Join(slices.Concat(flags.ValueFiles, flags.FileValues), ""), "://") {
		getters = withPlugins(&fromPlugins)
	}
	merged := release.Values{}
	for _, name := range flags.ValueFiles {
		data, err := readValues(name, stdin, getters)
		if err != nil {
			return nil, nil, err
		}
		layer, err := ParseValues(hidePasswords(name), data)
		if err != nil {
			return nil, nil, err
		}
		if isPluginURL(name) || strings.HasSuffix(name, decryptedSuffix) {
			sensitive = append(sensitive, TextsIn(layer)...)
		}
		merged = Merge(merged, layer)
	}
	fromPlugins = nil // of a values file it is the values that count, and of a --set-file the whole
	merged, err := applySetFlags(merged, flags, getters)
	return merged, slices.Concat(sensitive, fromPlugins, decryptedFiles(flags)), err
}

// applySetFlags lays the --set flags on top of the values. Helm's parser starts only from files, so it is given the
// values as a file at a made-up URL.
func applySetFlags(base release.Values, flags ValueFlags, getters getter.Providers) (release.Values, error) {
	encoded, err := json.Marshal(base)
	if err != nil {
		return nil, fmt.Errorf("the values cannot be stored as JSON: %w", err)
	}
	flags.ValueFiles = []string{"belay://values"}
	provider := getter.Provider{
		Schemes: []string{"belay"},
		New:     func(...getter.Option) (getter.Getter, error) { return memoryGetter(encoded), nil },
	}
	merged, err := flags.MergeValues(append(getters, provider))
	if err != nil {
		return nil, errors.New(withoutValues(err.Error(), flags))
	}
	return merged, nil
}

// withoutValues hides what Helm's parser repeats of the --set flags: a whole argument, or what follows a comma in a
// value.
func withoutValues(message string, flags ValueFlags) string {
	var given []string
	for _, argument := range slices.Concat(flags.Values, flags.StringValues, flags.JSONValues, flags.LiteralValues) {
		_, value, named := strings.Cut(argument, "=")
		if strings.HasPrefix(strings.TrimSpace(argument), "{") {
			given = append(given, argument)
		} else if named {
			given = append(given, value)
		}
	}
	message = text.NewMask(given...).Apply(text.WithoutQuotedParts(message, given))
	if strings.Contains(message, text.Masked+`" has no value`) {
		message += `; write a comma in a value as \, or use --set-literal`
	}
	return message
}

// memoryGetter answers every URL with its own bytes.
type memoryGetter []byte

func (g memoryGetter) Get(string, ...getter.Option) (*bytes.Buffer, error) {
	return bytes.NewBuffer(g), nil
}

func readValues(name string, stdin io.Reader, getters getter.Providers) ([]byte, error) {
	if strings.TrimSpace(name) == "-" {
		return yamlfile.Read("stdin", stdin)
	}
	if client, isURL := getterFor(name, getters); isURL {
		body, err := client.Get(name, getter.WithURL(name))
		if err != nil {
			return nil, errors.New(hidePasswords(fmt.Sprintf("fetching the values at %s: %v", name, err)))
		}
		return yamlfile.Read(name, body)
	}
	file, err := os.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the values file %s does not exist", name)
	}
	if err != nil {
		return nil, fmt.Errorf("reading values: %w", err)
	}
	defer file.Close()
	return yamlfile.Read(name, file)
}

// getterFor reports false for a name that is no URL of a known scheme, and so is a path.
func getterFor(name string, getters getter.Providers) (getter.Getter, bool) {
	address, err := url.Parse(name)
	if err != nil {
		return nil, false
	}
	client, err := getters.ByScheme(address.Scheme)
	return client, err == nil
}

// ParseValues reads one values file.
func ParseValues(name string, data []byte) (release.Values, error) {
	documents, err := yamlfile.Documents(name, data)
	if err != nil {
		return nil, err
	}
	merged := release.Values{}
	for _, document := range documents {
		layer, err := loader.LoadValues(strings.NewReader(document.Text))
		if err != nil {
			return nil, fmt.Errorf("%s: values must be a map of keys, such as `replicas: 2`", document.Origin())
		}
		merged = Merge(merged, layer)
	}
	return merged, nil
}

// Merge lays over on top of base, as a later -f does. It changes neither.
func Merge(base, over release.Values) release.Values { return loader.MergeMaps(base, over) }
