package planner

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

func TestKeysAreTriedAsDeepAsTheBoundAllows(t *testing.T) {
	values := release.Values{"image": map[string]any{"tag": 1, "pull": map[string]any{"always": true}}, "n": nil}
	require.Equal(t, [][]string{{"image", "pull", "always"}, {"image", "tag"}, {"n"}}, keysToTry(values))
	require.Equal(t, release.Values{"image": map[string]any{"tag": 1}, "n": nil},
		withoutKey(values, []string{"image", "pull", "always"}))

	many := map[string]any{}
	for i := range mostKeysTried {
		many[strconv.Itoa(i)] = i
	}
	values["many"] = many
	require.Equal(t, [][]string{{"image"}, {"many"}, {"n"}}, keysToTry(values))
}
