package diff

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/util/text"
)

func TestValuesThatNoObjectShowsAreMasked(t *testing.T) {
	values := map[string]any{"image": "registry/web:1", "seed": "only-ever-hashed", "number": float64(12345678901)}
	shown := []manifest.Object{object(t, "ConfigMap", "data: {image: 'registry/web:1'}")}
	require.Equal(t, "image: registry/web:1\nnumber: '***'\nseed: '***'", MaskedValues(values, shown, text.NewMask()))
}
