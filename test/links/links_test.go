// Package links checks that the links in the project's Markdown lead somewhere. It does not fetch external URLs.
package links

import (
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/gomarkdown/markdown"
	"github.com/gomarkdown/markdown/ast"
	"github.com/stretchr/testify/require"
)

var (
	project = os.DirFS("../..")

	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
	pageInCode  = regexp.MustCompile(`\bdocs/[\w/.-]+\.(md|json)`)
)

// page has the links of one Markdown file, and the anchors that GitHub gives to its headings.
type page struct{ links, anchors []string }

func readPage(t *testing.T, files fs.FS, name string) (p page) {
	text, err := fs.ReadFile(files, name)
	require.NoError(t, err)
	ast.WalkFunc(markdown.Parse(text, nil), func(node ast.Node, entering bool) ast.WalkStatus {
		if !entering {
			return ast.GoToNext
		}
		switch node := node.(type) {
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		case *ast.Heading:
			title := notInAnchor.ReplaceAllString(strings.ToLower(textOf(node)), "")
			p.anchors = append(p.anchors, strings.ReplaceAll(title, " ", "-"))
		}
		return ast.GoToNext
	})
	return p
}

func textOf(node ast.Node) (text string) {
	if leaf := node.AsLeaf(); leaf != nil {
		return string(leaf.Literal)
	}
	for _, child := range node.GetChildren() {
		text += textOf(child)
	}
	return text
}

// filesLike lists the project's own files that have one of the extensions.
func filesLike(t *testing.T, files fs.FS, extensions ...string) (names []string) {
	require.NoError(t, fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && slices.Contains([]string{".git", ".demo", "dist", "testdata"}, entry.Name()) {
			return fs.SkipDir
		}
		if slices.Contains(extensions, path.Ext(name)) {
			names = append(names, name)
		}
		return err
	}))
	return names
}

func brokenLinks(t *testing.T, files fs.FS) (broken []string) {
	for _, name := range filesLike(t, files, ".md") {
		for _, link := range readPage(t, files, name).links {
			parsed, err := url.Parse(link)
			require.NoError(t, err, name)
			if parsed.IsAbs() {
				continue
			}
			target := name
			if parsed.Path != "" {
				target = path.Join(path.Dir(name), parsed.Path)
			}
			_, err = fs.Stat(files, target)
			if err != nil || parsed.Fragment != "" &&
				!slices.Contains(readPage(t, files, target).anchors, parsed.Fragment) {
				broken = append(broken, name+": "+link)
			}
		}
	}
	return broken
}

func TestNoLinkIsBroken(t *testing.T) {
	require.Empty(t, brokenLinks(t, project))
}

func TestBrokenLinksAreFound(t *testing.T) {
	files := fstest.MapFS{
		"a.md":   {Data: []byte("# What's `new`?\n\n[1](#whats-new) [2](b/c.md#c) [3](#old) [4](d.md) ![5](e.png)\n")},
		"b/c.md": {Data: []byte("# C\n\n| x |\n|---|\n| [6](../a.md#c) [7](https://example.com) |\n")},
	}
	require.Equal(t, []string{"a.md: #old", "a.md: d.md", "a.md: e.png", "b/c.md: ../a.md#c"}, brokenLinks(t, files))
}

func TestTheIndexListsEveryPage(t *testing.T) {
	const index = "docs/README.md"
	listed := readPage(t, project, index).links
	for _, name := range filesLike(t, project, ".md") {
		if inDocs, ok := strings.CutPrefix(name, "docs/"); ok && name != index {
			require.Contains(t, listed, inDocs)
		}
	}
}

func TestThePagesThatMessagesAndCommentsNameExist(t *testing.T) {
	for _, name := range filesLike(t, project, ".go", ".yaml") {
		text, err := fs.ReadFile(project, name)
		require.NoError(t, err)
		for _, named := range pageInCode.FindAllString(string(text), -1) {
			_, err := fs.Stat(project, named)
			require.NoError(t, err, name)
		}
	}
}
