package clusterpolicy

import (
	"testing"

	"github.com/stretchr/testify/require"
)

const valid = "conventions:\n  - name: a\n    clientConfig: {url: 'https://a.test'}\n"

func TestAnInvalidPolicyNamesItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"\nonConventionFailure: ignore":                        "line 2: onConventionFailure must be hold or skip",
		"conventions: none":                                    "line 1: conventions must be a list",
		valid + "    priority: Soon":                           "line 4: priority",
		valid + "    skip: true":                               `line 4: unknown key "skip"`,
		valid + "  - name: a":                                  "line 4: there are two conventions",
		valid + "  - name: b":                                  "line 4: clientConfig needs",
		valid + "  - {name: b, clientConfig: {url: http://a}}": "line 4: the url must start with https://",
	} {
		_, err := parse(key, []byte(text))
		require.ErrorContains(t, err, want)
	}
}

func FuzzParsePolicy(f *testing.F) {
	f.Add([]byte(valid))
	f.Fuzz(func(t *testing.T, data []byte) {
		if policy, err := parse(key, data); err != nil {
			require.ErrorContains(t, err, key)
		} else {
			require.Contains(t, []string{"", "hold", "skip"}, policy.OnFailure)
		}
	})
}
