package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	block    = regexp.MustCompile("(?s)```(sh|yaml)\n(.*?)```")
	fileName = regexp.MustCompile(`^# (\S+\.yaml)\n`)
	exitCode = regexp.MustCompile(`# exits (\d)`)
)

// TestTheCommandsInTheDocs runs each page's sh blocks in order, beside a chart and the page's own files.
func TestTheCommandsInTheDocs(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		if !strings.Contains(string(text), "```sh\n") {
			continue
		}
		t.Run(filepath.Base(page), func(t *testing.T) {
			dir := t.TempDir()
			w := newWorld(t).alsoReaching("eu-1", lab.Kubeconfig).alsoReaching("us-1", lab.Kubeconfig).elsewhere()
			folders := []string{scratch, filepath.Dir(helmProgram), filepath.Dir(w.temporalProgram())}
			w = w.with("PATH=" + strings.Join(folders, ":") + ":" + os.Getenv("PATH"))
			require.NoError(t, os.CopyFS(dir+"/chart", os.DirFS(shop)))
			require.NoError(t, os.CopyFS(dir+"/deploy", os.DirFS("../../deploy")))
			for _, found := range block.FindAllStringSubmatch(string(text), -1) {
				if name := fileName.FindStringSubmatch(found[2]); name != nil {
					w.write(filepath.Join(dir, name[1]), found[2])
				} else if found[1] == "sh" {
					w.runLines(dir, found[2])
				}
			}
		})
	}
}

func (w world) runLines(dir, lines string) {
	for line := range strings.Lines(lines) {
		want := 0
		if said := exitCode.FindStringSubmatch(line); said != nil {
			want, _ = strconv.Atoi(said[1]) // it is a digit
		}
		w.spawn("sh", "-c", `cd "$0" && `+line, dir).exits(want)
	}
}
