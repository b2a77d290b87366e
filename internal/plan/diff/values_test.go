package diff

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/util/text"
)

func TestValuesThatNoObjectShowsAreMasked(t *testing.T) {
	values := map[string]any{"image": "registry/web:1", "seed": "only-ever-hashed", "number": float64(12345678901)}
	shown := []manifest.Object{object(t, "ConfigMap", "metadata: {name: a}\ndata: {image: 'registry/web:1'}")}
	require.Equal(t, "image: registry/web:1\nnumber: '***'\nseed: '***'", MaskedValues(values, shown, text.NewMask()))
}

func TestShownValuesHideEvenWhatIsShort(t *testing.T) {
	given := map[string]any{"pin": json.Number("90210777"), "short": "k7Q2z", "tag": "v2", "on": true}
	objects := []manifest.Object{
		object(t, "ConfigMap", "metadata: {name: a}\ndata: {tag: v2, script: echo 90210777}"),
		object(t, "Secret", "metadata: {name: a}\nstringData: {short: k7Q2z}"),
	}
	shown := ShownValues(given, map[string]any{"short": "k7Q2z", "port": 80}, objects, text.NewMask("90210777"))
	require.Equal(t, "\"on\": true\npin: '***'\nshort: '***'\ntag: v2", shown.Given)
	require.Equal(t, "port: 80\nshort: '***'", shown.Defaults)
}
