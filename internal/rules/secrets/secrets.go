// Package secrets finds the texts that must not be shown: in Secrets, inside the files that those hold, and wherever
// a key names a credential. Package text masks them. It does no I/O.
package secrets

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/util/text"
)

// In lists the secrets in some objects, any of which may be nil.
func In(objects []manifest.Object) (found []string) {
	for _, o := range objects {
		switch {
		case o == nil:
		case manifest.RefOf(o).Is("", "Secret"):
			found = append(found, inSecretObject(o)...)
		case manifest.RefOf(o).Is("", "ConfigMap"):
			found = append(found, InValues(manifest.Map(o.Object, "data"))...)
		case manifest.RefOf(o).IsCRD():
		case len(manifest.Containers(o)) == 0:
			found = append(found, InValues(manifest.Map(o.Object, "spec"))...)
		default:
			for _, container := range manifest.Containers(o) {
				found = append(found, InValues(container)...)
			}
		}
	}
	return found
}

// inSecretObject allows for a Secret in the wrong shape, whose values are secret all the same.
func inSecretObject(o manifest.Object) (found []string) {
	for _, field := range []string{"data", "stringData"} {
		data := manifest.Map(o.Object, field)
		if data == nil {
			data = map[string]any{"": o.Object[field]}
		}
		for key, given := range data {
			for _, value := range manifest.Scalars(given) {
				if decoded, err := base64.StdEncoding.DecodeString(value); err == nil && field == "data" {
					value = string(decoded)
				}
				found = append(found, InSecretData(key, value)...)
			}
		}
	}
	return found
}

// InSecretData lists one value of a Secret, and the parts of it that a program could show alone.
func InSecretData(key, value string) []string {
	found := []string{value}
	if namesCredential(key) {
		found = append(found, credential(value)...)
	}
	return append(found, inSecretFile(value)...)
}

// InValues lists the credentials among a chart's values, or in other data that is not secret as a whole.
func InValues(values map[string]any) (found []string) {
	eachScalar("", "", values, func(parent, key, value string) {
		if namesCredential(key) || key == "value" && namesCredential(parent) ||
			mayNameCredential(parent, key) && looksGenerated(value) {
			found = append(found, credential(value)...)
		}
		found = append(found, credentialsInFile(value)...)
	})
	return slices.Compact(slices.Sorted(slices.Values(found)))
}

// eachScalar visits the scalars in JSON data, each with the key that it stands under and the key above that. In an
// entry such as a container's variable, the value stands under the entry's name, and in a list of arguments, under the
// flag before it.
func eachScalar(parent, key string, data any, visit func(parent, key, value string)) {
	switch data := data.(type) {
	case nil:
	case map[string]any:
		for field, inner := range data {
			if name, isNamed := data["name"].(string); isNamed && field == "value" {
				field = name
			}
			eachScalar(key, field, inner, visit)
		}
	case []any:
		flag := ""
		for _, item := range data {
			argument, _ := item.(string)
			if strings.HasPrefix(argument, "-") {
				flag = ""
			}
			eachScalar(parent, cmp.Or(flag, key), item, visit)
			flag = ""
			if strings.HasPrefix(argument, "--") && !strings.Contains(argument, "=") {
				flag = argument
			}
		}
	case float64:
		visit(parent, key, strconv.FormatFloat(data, 'f', -1, 64))
	default:
		visit(parent, key, fmt.Sprint(data))
	}
}

// ToMask makes of a release's secrets the texts to hide. One that is part of its own names, such as a user name that is
// also the release's, is not among them: to hide it would spoil the evidence, and the names around it would give it
// away. names are any further ones, such as those of the release and its namespace.
func ToMask(found []string, objects []manifest.Object, names ...string) []string {
	for _, o := range objects {
		names = append(names, o.GetName(), o.GetGenerateName())
		for _, container := range manifest.Containers(o) {
			names = append(names, manifest.String(container, "name"), manifest.String(container, "image"))
		}
		for _, referred := range ReferredToBy(o) {
			names = append(names, referred.Name)
		}
		for _, pullSecret := range manifest.Maps(manifest.PodTemplate(o), "spec", "imagePullSecrets") {
			names = append(names, manifest.String(pullSecret, "name"))
		}
	}
	shown := strings.Join(names, "\x00")
	found = slices.Compact(slices.Sorted(slices.Values(text.WithURLPasswords(found))))
	return slices.DeleteFunc(found, func(secret string) bool {
		return strings.Contains(shown, strings.TrimSpace(text.SecretItself(secret)))
	})
}

// Shown picks the secrets that some data has in it, as they are or in base64.
func Shown(found []string, data ...any) []string {
	if len(found) == 0 {
		return nil
	}
	all := strings.Join(manifest.Scalars(data), "\n")
	return slices.DeleteFunc(slices.Clone(found), func(secret string) bool {
		secret = text.SecretItself(secret)
		return !strings.Contains(all, secret) &&
			!strings.Contains(all, base64.StdEncoding.EncodeToString([]byte(secret)))
	})
}
