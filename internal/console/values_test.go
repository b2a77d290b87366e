package console

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzParseValues(f *testing.F) {
	f.Add("image.tag=2\r\n# a comment\nhosts[1].name=a\\,b,list={x,y}")
	f.Add("image: &image {tag: 2.5}\nother:\n  <<: *image\n---\nlist: [1, null, yes]")
	f.Fuzz(func(t *testing.T, typed string) {
		values, err := parseValues(typed)
		if err != nil {
			var refusal problem
			require.ErrorAs(t, err, &refusal)
			require.Equal(t, http.StatusUnprocessableEntity, refusal.Code)
			return
		}
		require.NotEmpty(t, values)
		_, err = json.Marshal(values)
		require.NoError(t, err)
	})
}
