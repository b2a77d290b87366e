package text

import (
	"encoding/csv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNoCellOfACSVIsAFormula(t *testing.T) {
	for cell, want := range map[string]string{
		"shop-1.2.0":           "shop-1.2.0",
		`say "a, b"`:           `say "a, b"`,
		"=1+1":                 "'=1+1",
		"+1":                   "'+1",
		"-1":                   "'-1",
		"@SUM(A1)":             "'@SUM(A1)",
		"\t\r =1":              "'=1",
		"＝1":                   "'＝1",
		"one\n=two":            "one =two",
		"one;=two; \"=three\"": "one;'=two;' \"=three\"",
		"\x1b[31m=red":         "'=red",
	} {
		var written strings.Builder
		require.NoError(t, WriteCSV(&written, [][]string{{cell, "last"}}))
		read, err := csv.NewReader(strings.NewReader(written.String())).ReadAll()
		require.NoError(t, err)
		assert.Equal(t, [][]string{{want, "last"}}, read)
	}
}
