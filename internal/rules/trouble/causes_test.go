package trouble

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// reasonInCode matches each way in which the code gives a cause its reason.
var reasonInCode = regexp.MustCompile(
	`(?:Reason\w* +=|Reason:|\bNew\((?:trouble\.)?\w+,|notReady\(\w+,|Because\()\s*"([A-Z]\w+)"`)

func TestTheManualHasEveryReason(t *testing.T) {
	project := os.DirFS("../../..")
	manual, err := fs.ReadFile(project, "docs/reference/causes.md")
	require.NoError(t, err)
	found := 0
	var lacking []string
	require.NoError(t, fs.WalkDir(project, "internal", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		code, err := fs.ReadFile(project, path)
		for _, match := range reasonInCode.FindAllStringSubmatch(string(code), -1) {
			found++
			if !strings.Contains(string(manual), "`"+match[1]+"`") {
				lacking = append(lacking, match[1]+", from "+path)
			}
		}
		return err
	}))
	require.Empty(t, lacking)
	require.Greater(t, found, 60, "the pattern no longer fits the code")
}
