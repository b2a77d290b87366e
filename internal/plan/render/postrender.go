package render

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/cli"
	"helm.sh/helm/v4/pkg/postrenderer"
	"sigs.k8s.io/kustomize/kyaml/kio"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/belay/belay/internal/rules/manifest"
)

// fileAnnotation carries a document's template name through a post-renderer. It is Helm's, and plugins know it.
const fileAnnotation = "postrenderer.helm.sh/postrender-filename"

var errPostRenderer = errors.New("the post-renderer")

// postRender puts the files into the record by way of the post-renderer, which gets this process's environment and
// folder. A plugin gets the hooks too, as in Helm 4. A program gets only the manifest, as in Helm 3.
func (r *rendering) postRender(ctx context.Context, files map[string]string) error {
	name := r.Options.PostRenderer
	plugin, pluginErr := postrenderer.NewPostRendererPlugin(cli.New(), name, r.PostRendererArgs...)
	if pluginErr == nil {
		return r.throughPlugin(plugin, files)
	}
	program, err := exec.LookPath(name)
	if err != nil {
		return fmt.Errorf("%s is neither a post-renderer plugin nor a program: %w", name, pluginErr)
	}
	return r.throughProgram(exec.CommandContext(ctx, program, r.PostRendererArgs...), files)
}

func (r *rendering) throughPlugin(plugin postrenderer.PostRenderer, files map[string]string) error {
	input, err := joinFiles(files)
	if err != nil {
		return err
	}
	output, err := plugin.Run(bytes.NewBufferString(input))
	if err := r.checkPostRendered(input, output.String(), err); err != nil {
		return err
	}
	files, err = splitFiles(output.String())
	if err != nil {
		return fmt.Errorf("reading the post-renderer's output: %w", err)
	}
	return r.sort(files)
}

func (r *rendering) throughProgram(program *exec.Cmd, files map[string]string) error {
	if err := r.sort(files); err != nil {
		return err
	}
	program.Stdin = strings.NewReader(r.out.Record.Manifest)
	program.Stderr = os.Stderr
	output, err := program.Output()
	if err := r.checkPostRendered(r.out.Record.Manifest, string(output), err); err != nil {
		return err
	}
	r.out.Record.Manifest = string(output)
	return nil
}

func (r *rendering) checkPostRendered(input, output string, err error) error {
	name := r.Options.PostRenderer
	if err != nil {
		return fmt.Errorf("%w %s failed: %w", errPostRenderer, name, err)
	}
	if hasNoObject(output) && !hasNoObject(input) {
		return fmt.Errorf("%w %s printed no object, which would prune the whole release", errPostRenderer, name)
	}
	return nil
}

// hasNoObject is false for text that cannot be parsed, which is reported when it is parsed for good.
func hasNoObject(stream string) bool {
	parsed, err := manifest.Parse(manifest.SplitRendered(stream))
	return err == nil && len(parsed) == 0
}

// joinFiles makes one stream of the files' documents, each annotated with its file's name.
func joinFiles(files map[string]string) (string, error) {
	var all []*yaml.RNode
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if strings.HasPrefix(path.Base(name), "_") {
			continue
		}
		nodes, err := annotatedNodes(name, files[name])
		if err != nil {
			return "", fmt.Errorf("%s: %w", name, err)
		}
		all = append(all, nodes...)
	}
	return kio.StringAll(all)
}

// gluedSeparator is one that a trim marker has joined to the next line. Helm takes it for a separator all the same.
var gluedSeparator = regexp.MustCompile(`(?m)^---(\S)`)

func annotatedNodes(name, content string) ([]*yaml.RNode, error) {
	var all []*yaml.RNode
	for _, document := range manifest.Split(name, gluedSeparator.ReplaceAllString(content, "---\n$1")) {
		nodes, err := kio.ParseAll(document.Text)
		if err != nil {
			return nil, err
		}
		all = append(all, nodes...)
	}
	for _, node := range all {
		if err := node.PipeE(yaml.SetAnnotation(fileAnnotation, name)); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// splitFiles undoes joinFiles. A document that the post-renderer added gets a file of its own.
func splitFiles(output string) (map[string]string, error) {
	nodes, err := kio.ParseAll(output)
	if err != nil {
		return nil, err
	}
	byFile := map[string][]*yaml.RNode{}
	for i, node := range nodes {
		name := cmp.Or(node.GetAnnotations()[fileAnnotation], fmt.Sprintf("generated-by-postrender-%d.yaml", i))
		if err := node.PipeE(yaml.ClearAnnotation(fileAnnotation)); err != nil {
			return nil, err
		}
		byFile[name] = append(byFile[name], node)
	}
	files := map[string]string{}
	for name, nodes := range byFile {
		content, err := kio.StringAll(nodes)
		if err != nil {
			return nil, err
		}
		files[name] = content
	}
	return files, nil
}
