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

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/run"
)

// PostRenderCommand is Belay's hidden command that calls PostRender.
const PostRenderCommand = "post-render"

// fileAnnotation carries a document's template name through a post-renderer. It is Helm's, and plugins know it.
const fileAnnotation = "postrenderer.helm.sh/postrender-filename"

// PostRender runs a Helm 4 post-renderer plugin or, as Helm 3 did, a program.
func PostRender(ctx context.Context, name string, args []string, in io.Reader, out io.Writer) error {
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

// postRender calls PostRender in a process of its own, because plugins take their environment from the process that runs them.
func postRender(ctx context.Context, files map[string]string, state run.State, caller *kube.Credentials) (map[string]string, error) {
	self, err := os.Executable()
	if err != nil || caller == nil || caller.Env == nil {
		return nil, errors.New("a post-renderer runs only on the machine, and for the command, that names it; render first, and install the YAML")
	}
	input, err := joinFiles(files)
	if err != nil {
		return nil, err
	}
	command := exec.CommandContext(ctx, self, append([]string{PostRenderCommand, state.Options.PostRenderer}, caller.PostRendererArgs...)...)
	var complaints strings.Builder
	command.Env, command.Dir, command.Stdin, command.Stderr = caller.Env, caller.Dir, strings.NewReader(input), &complaints
	output, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("the post-renderer %s failed: %s", state.Options.PostRenderer, cmp.Or(strings.TrimSpace(complaints.String()), err.Error()))
	} else if len(bytes.TrimSpace(output)) == 0 {
		return nil, fmt.Errorf("the post-renderer %s printed nothing, which would prune the whole release", state.Options.PostRenderer)
	}
	return splitFiles(string(output))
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
