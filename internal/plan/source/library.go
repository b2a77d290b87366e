package source

import (
	"net/url"
	"regexp"
	"strings"

	"helm.sh/helm/v4/pkg/registry"

	"github.com/belay/belay/release"
)

// Helm's library fails in three cases that the Helm 4.2 program passes. One is its mistake, and two are on purpose.

// Pinned checks that an OCI chart's tag or version has the digest that is given too, and returns it by the digest
// alone. With both, the library takes the manifest's digest for the archive's. Any other source stays as it is.
func Pinned(from release.Source) (release.Source, error) {
	address, err := url.Parse(from.Ref)
	if err != nil || !registry.IsOCI(from.Ref) || !strings.Contains(address.Path, "@") {
		return from, nil //nolint:nilerr // it is a path, or whoever fetches it says what is wrong
	}
	client, err := registryClient(from, settingsFor(from.Fetch))
	if err != nil {
		return from, err
	}
	_, address, err = client.ValidateReference(from.Ref, from.Version, address)
	if err != nil {
		return from, err
	}
	from.Ref = address.String()
	from.Version = ""
	return from, nil
}

var dependencyNeedsLogin = regexp.MustCompile(`could not download oci://.*(credential|401|403|unauthorized|denied)`)

// ExplainRefusal adds to an error of the library's why it refuses on purpose, and the way on.
func ExplainRefusal(message string, hasUsername bool) string {
	switch {
	case strings.Contains(message, "external schema $ref resolution is not supported"):
		return strings.TrimSpace(message) + "\nFor safety, Helm's library follows no $ref to a URL or a file, " +
			"since any chart could then read those. Copy that schema into values.schema.json, " +
			"or add --skip-schema-validation"
	case hasUsername && dependencyNeedsLogin.MatchString(message):
		return message + "\nFor safety, Helm's library does not send --username to a registry that only " +
			"the chart names. Use `helm registry login`, " +
			"or add --pass-credentials-all if you trust every dependency"
	default:
		return message
	}
}
