package text

import (
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func TestNoYAMLErrorRepeatsItsInput(t *testing.T) {
	for _, value := range []string{
		"*canary", "&canary [*canary]", "{{canary}}", "{[canary]: 1}", "{~: canary}",
		"!!int canary", "!!binary canary!",
	} {
		_, err := yaml.YAMLToJSON([]byte("password: " + value))
		require.Error(t, err, value)
		require.NotContains(t, WithoutYAMLInput(err.Error()), "canary", value)
	}
}

func TestOnlyQuotedPartsOfSecretsAreHidden(t *testing.T) {
	message := `template "shop/a.yaml": cannot parse "canary-one" as '2006', near ` + "`nary-on`"
	want := `template "shop/a.yaml": cannot parse "***" as '2006', near ` + "`***`"
	require.Equal(t, want, WithoutQuotedParts(message, []string{"x2006canary-one"}))
}
