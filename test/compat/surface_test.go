// Package compat checks that all that a release has offered to programs is still there.
package compat

import (
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/cli"
)

var write = flag.String("write", "", "a file to write this tree's surface to, for a release")

// changed are the lines that the changelog has an upgrade step for.
var changed = []string{`belay --kube-as-group stringSlice "[]"`}

// TestEveryReleasedSurfaceIsStillThere compares lines, one for each command, flag, exported name and JSON field.
func TestEveryReleasedSurfaceIsStillThere(t *testing.T) {
	present := commands(cli.Command(nil))
	for _, name := range []string{"release", "starter", "worker"} {
		present = append(present, declarations(t, name)...)
	}
	if *write != "" {
		require.NoError(t, os.WriteFile(*write, []byte(strings.Join(present, "\n")+"\n"), 0o644))
	}
	files, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		released := strings.Split(strings.TrimSpace(string(data)), "\n")
		gone := slices.DeleteFunc(released, func(line string) bool {
			return slices.Contains(present, line) || slices.Contains(changed, line)
		})
		require.Empty(t, gone, "gone since %s", file)
	}
}

func commands(command *cobra.Command) []string {
	path := command.CommandPath()
	lines := []string{path}
	for _, alias := range command.Aliases {
		lines = append(lines, path+" as "+alias)
	}
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		lines = append(lines, fmt.Sprintf("%s --%s %s %q", path, flag.Name, flag.Value.Type(), flag.DefValue))
		if flag.Shorthand != "" {
			lines = append(lines, fmt.Sprintf("%s -%s is --%s", path, flag.Shorthand, flag.Name))
		}
	})
	for _, sub := range command.Commands() {
		if !sub.Hidden || sub.Name() == "run" { // the SDK of an earlier release starts the engine with it
			lines = append(lines, commands(sub)...)
		}
	}
	return lines
}

func declarations(t *testing.T, folder string) (lines []string) {
	paths, err := filepath.Glob("../../" + folder + "/*.go")
	require.NoError(t, err)
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		ast.FileExports(file)
		ast.Inspect(file, func(node ast.Node) bool {
			found := describe(node)
			for _, line := range found {
				lines = append(lines, folder+"."+line)
			}
			return found == nil
		})
	}
	slices.Sort(lines)
	return lines
}

// describe gives the lines of a declaration, and nil for any other node.
func describe(node ast.Node) (lines []string) {
	switch node := node.(type) {
	case *ast.FuncDecl:
		receiver := strings.TrimPrefix(typesOf(node.Recv)+".", "*")
		if node.Recv != nil && !ast.IsExported(receiver) {
			return []string{}
		}
		signature := fmt.Sprintf("%s(%s) (%s)", node.Name, typesOf(node.Type.Params), typesOf(node.Type.Results))
		return []string{strings.TrimPrefix(receiver, ".") + signature}
	case *ast.ValueSpec:
		for i, name := range node.Names {
			line := name.Name
			if literal, ok := node.Values[min(i, len(node.Values)-1)].(*ast.BasicLit); ok {
				line += " = " + literal.Value
			}
			lines = append(lines, line)
		}
	case *ast.TypeSpec:
		lines = []string{node.Name.Name}
		if fields, ok := node.Type.(*ast.StructType); ok {
			for _, field := range fields.Fields.List {
				lines = append(lines, describeField(node.Name.Name, field)...)
			}
		}
	}
	return lines
}

func describeField(owner string, field *ast.Field) (lines []string) {
	rest := types.ExprString(field.Type)
	if field.Tag != nil {
		rest += " " + field.Tag.Value
	}
	if len(field.Names) == 0 {
		return []string{owner + " embeds " + rest}
	}
	for _, name := range field.Names {
		lines = append(lines, owner+"."+name.Name+" "+rest)
	}
	return lines
}

func typesOf(fields *ast.FieldList) string {
	if fields == nil {
		return ""
	}
	var all []string
	for _, field := range fields.List {
		all = append(all, slices.Repeat([]string{types.ExprString(field.Type)}, max(1, len(field.Names)))...)
	}
	return strings.Join(all, ", ")
}
