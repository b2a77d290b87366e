package render

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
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

// runPostRenderer runs a Helm 4 post-renderer plugin or, as Helm 3 did, a program.
func runPostRenderer(ctx context.Context, name string, args []string, input string) (string, error) {
	plugin, pluginErr := postrenderer.NewPostRendererPlugin(cli.New(), name, args...)
	if pluginErr == nil {
		output, err := plugin.Run(bytes.NewBufferString(input))
		if err != nil {
			return "", err
		}
		return output.String(), nil
	}
	program, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("%s is neither a post-renderer plugin nor a program: %w", name, pluginErr)
	}
	command := exec.CommandContext(ctx, program, args...)
	command.Stdin = strings.NewReader(input)
	command.Stderr = os.Stderr
	output, err := command.Output()
	return string(output), err
}

// postRender passes the files through the post-renderer, which gets this process's environment and folder.
func postRender(ctx context.Context, files map[string]string, name string, args []string) (map[string]string, error) {
	input, err := joinFiles(files)
	if err != nil {
		return nil, err
	}
	output, err := runPostRenderer(ctx, name, args, input)
	if err != nil {
		return nil, fmt.Errorf("the post-renderer %s failed: %w", name, err)
	}
	if strings.TrimSpace(output) == "" {
		return nil, fmt.Errorf("the post-renderer %s printed nothing, which would prune the whole release", name)
	}
	files, err = splitFiles(output)
	if err != nil {
		return nil, fmt.Errorf("reading the post-renderer's output: %w", err)
	}
	return files, nil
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

func annotatedNodes(name, content string) ([]*yaml.RNode, error) {
	var all []*yaml.RNode
	for _, document := range manifest.Split(name, content) {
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
