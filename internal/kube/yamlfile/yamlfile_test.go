package yamlfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/belay/belay/internal/rules/manifest"
)

const clean = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  text: |\n    é/😀\n"

func objects(t *testing.T, text string) []manifest.Object {
	documents, err := Documents("file", []byte(text))
	require.NoError(t, err)
	parsed, err := manifest.Parse(documents)
	require.NoError(t, err)
	return manifest.Objects(parsed)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	const json = "{\n\t" + `"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"},
	"data": {"text": "\u00e9/\ud83d\ude00\n"}}`
	for name, text := range map[string]string{
		"Windows":           "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"PowerShell":        wide,
		"CR line ends":      strings.ReplaceAll("# a comment\n---\n"+clean, "\n", "\r"),
		"joined by cat":     "\ufeff# one\n\ufeff---\n\ufeff" + clean,
		"a Latin-1 comment": "# caf\xe9\n" + clean,
		"one after a mark":  "\ufeff# caf\xe9\n" + clean,
		"empty documents":   "---\n# nothing\n--- # a comment\n" + clean + "...\n---\n",
		"JSON":              json,
		"a List":            `{"apiVersion": "v1", "kind": "List", "items": [` + json + `]}`,
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, objects(t, clean), objects(t, text)) })
	}
}

func TestJSONFilesJoinedByCatAreAllRead(t *testing.T) {
	documents, err := Documents("file", []byte("\ufeff{\"a\": 1}\r\n\ufeff{\"b\": 2}\r\n"))
	require.NoError(t, err)
	require.Equal(t, []manifest.Document{
		{File: "file", Line: 1, Text: `{"a": 1}`},
		{File: "file", Line: 2, Text: `{"b": 2}`},
	}, documents)
}

func TestWhatIsAmbiguousOrTooLargeIsRefusedByItsLine(t *testing.T) {
	deep := "a: " + strings.Repeat("[", 300) + strings.Repeat("]", 300)
	bomb := "a0: &a0 [x]\n"
	for i := range 30 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for text, want := range map[string]string{
		"a: 1\n---\nb: 1\nb: 2":                `file:4: duplicate key "b", which is also at file:3`,
		"{a: 1}\n{b: 2}":                       "file:1: more follows the end of this document",
		"a: 1\n---\n  b: 1\nc: 2":              "file:3: more follows the end of this document",
		"a:\n\tb: 1":                           "not tabs",
		"a:\n\u00a0\u00a0b: 1":                 "file:2: the line is indented with no-break spaces",
		"a: 1\r\n---\r\nb: 1\rb: 2":            "file:4: duplicate key",
		"\ufeffa: 1\nb: caf\xe9":               "file:2: the text is not UTF-8",
		"a: |\n  x\n  # caf\xe9":               "file:3: the text is not UTF-8",
		"{}\r\n{\"caf\xe9\": 1}":               "file:2: the text is not UTF-8",
		"\xff\xfea\x00:\x00 \x00\x00\xd8b\x00": "file:1: the text is not UTF-8",
		"a\x00:\x00 \x001\x00":                 "file:1: the text has a NUL",
		"a: caf\xe9":                           "file:1: the text is not UTF-8",
		"```yaml\na: 1\n```":                   "Markdown fence",
		"a:\u00a01\nb: 2":                      "no-break space",
		"a: &a [*a]":                           "refers to what contains it",
		bomb:                                   "with its aliases expanded",
		deep:                                   "nested deeper",
	} {
		_, err := Documents("file", []byte(text))
		require.ErrorContains(t, err, want)
	}
}

func TestAReplacementCharacterOfTheAuthorsOwnIsKept(t *testing.T) {
	o := objects(t, strings.Replace(clean, "é", "\ufffd", 1))[0]
	require.Equal(t, "\ufffd/😀\n", manifest.String(o.Object, "data", "text"))
}

// FuzzDocuments checks that any file gives objects or an error that names it.
func FuzzDocuments(f *testing.F) {
	f.Add([]byte(clean))
	f.Add([]byte(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, annotations: {config.kubernetes.io/depends-on: /Service/db}}
spec: {template: {spec: {containers: [&web {name: web, ports: [{containerPort: 80}]}, *web]}}}
---
{apiVersion: v1, kind: Service, metadata: {name: db}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: guard}
webhooks: [{clientConfig: {service: {name: db}}, rules: [{apiGroups: ["*"], resources: ["*"]}]}]`))
	f.Add([]byte(`{"kind": "List", "items": [{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}}]} []`))
	f.Fuzz(func(t *testing.T, data []byte) {
		documents, err := Documents("file", data)
		var parsed []manifest.Parsed
		if err == nil {
			parsed, err = manifest.Parse(documents)
		}
		if err != nil {
			require.ErrorContains(t, err, "file")
			return
		}
		for _, one := range parsed {
			manifest.Tidy(one.Object)
			manifest.Mark(one.Object, "release", "namespace")
			require.Equal(t, "namespace/release", manifest.Owner(one.Object))
		}
		if ordered, err := manifest.Order(manifest.Objects(parsed), "namespace"); err == nil {
			for _, place := range ordered.Places {
				for _, need := range place.Needs {
					require.Less(t, ordered.Places[need.On].Wave, place.Wave)
				}
			}
		}
	})
}

func TestANoBreakSpaceWithinATextIsTheAuthorsOwn(t *testing.T) {
	for _, text := range []string{"motd: |\n  Bonjour\n  \u00a0- point\n", "motd: \"Bonjour\n  \u00a0point\"\n"} {
		_, err := Documents("file", []byte(text))
		require.NoError(t, err, text)
	}
}
