package render

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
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
func runPostRenderer(ctx context.Context, name string, args []string, in io.Reader, out io.Writer) error {
	plugin, pluginErr := postrenderer.NewPostRendererPlugin(cli.New(), name, args...)
	if pluginErr != nil {
		program, err := exec.LookPath(name)
		if err != nil {
			return fmt.Errorf("%s is neither a post-renderer plugin nor a program: %w", name, pluginErr)
		}
		command := exec.CommandContext(ctx, program, args...)
		command.Stdin, command.Stdout, command.Stderr = in, out, os.Stderr
		return command.Run()
	}
	var input bytes.Buffer
	if _, err := input.ReadFrom(in); err != nil {
		return err
	}
	output, err := plugin.Run(&input)
	if err == nil {
		_, err = output.WriteTo(out)
	}
	return err
}

// postRender passes the files through the post-renderer, which gets this process's environment and folder.
func postRender(ctx context.Context, files map[string]string, name string, args []string) (map[string]string, error) {
	input, err := joinFiles(files)
	if err != nil {
		return nil, err
	}
	var output strings.Builder
	if err := runPostRenderer(ctx, name, args, strings.NewReader(input), &output); err != nil {
		return nil, fmt.Errorf("the post-renderer %s failed: %w", name, err)
	}
	if strings.TrimSpace(output.String()) == "" {
		return nil, fmt.Errorf("the post-renderer %s printed nothing, which would prune the whole release", name)
	}
	return splitFiles(output.String())
}

func joinFiles(files map[string]string) (string, error) {
	var all []*yaml.RNode
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if strings.HasPrefix(path.Base(name), "_") {
			continue
		}
		for _, document := range manifest.Split(name, files[name]) {
			nodes, err := kio.ParseAll(document.Text)
			for _, node := range nodes {
				err = errors.Join(err, node.PipeE(yaml.SetAnnotation(fileAnnotation, name)))
			}
			if err != nil {
				return "", fmt.Errorf("%s: %w", name, err)
			}
			all = append(all, nodes...)
		}
	}
	return kio.StringAll(all)
}

func splitFiles(output string) (map[string]string, error) {
	nodes, err := kio.ParseAll(output)
	byFile := map[string][]*yaml.RNode{}
	for i, node := range nodes {
		name := cmp.Or(node.GetAnnotations()[fileAnnotation], fmt.Sprintf("generated-by-postrender-%d.yaml", i))
		err = errors.Join(err, node.PipeE(yaml.ClearAnnotation(fileAnnotation)))
		byFile[name] = append(byFile[name], node)
	}
	files := map[string]string{}
	for name, nodes := range byFile {
		text, failed := kio.StringAll(nodes)
		files[name], err = text, errors.Join(err, failed)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the post-renderer's output: %w", err)
	}
	return files, nil
}
