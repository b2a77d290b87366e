package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/test/cluster"
)

var (
	block    = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")
	fileName = regexp.MustCompile(`^# (\S+\.yaml)\n`)
	exitCode = regexp.MustCompile(`# exits (\d)`)
)

// TestTheCommandsInTheDocs runs each page's sh blocks in order, beside a chart and the page's own files. A text block
// that follows one is its output.
func TestTheCommandsInTheDocs(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob("../../docs/*/*.md")
	require.NoError(t, err)
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		if !strings.Contains(string(text), "```sh\n") {
			continue
		}
		t.Run(filepath.Base(page), func(t *testing.T) {
			w := newWorld(t).alsoReaching("eu-1", lab.Kubeconfig).alsoReaching("us-1", lab.Kubeconfig).elsewhere()
			folders := []string{
				filepath.Dir(belayProgram), filepath.Dir(helmProgram), filepath.Dir(w.temporalProgram()),
			}
			w = w.with("PATH=" + strings.Join(folders, ":") + ":" + os.Getenv("PATH"))
			w.followPage(string(text))
		})
	}
}

func (w world) followPage(text string) {
	dir := w.t.TempDir()
	require.NoError(w.t, os.CopyFS(dir+"/deploy", os.DirFS("../../deploy")))
	w.runLines(dir, "belay create shop")
	var previous, said string
	for _, found := range block.FindAllStringSubmatch(text, -1) {
		language, content := found[1], found[2]
		switch name := fileName.FindStringSubmatch(content); {
		case name != nil:
			w.write(filepath.Join(dir, name[1]), content)
		case language == "sh":
			said = strings.ReplaceAll(w.runLines(dir, content), " "+w.namespace, " default")
		case language == "text" && previous == "sh":
			for line := range strings.Lines(content) {
				require.Regexp(w.t, patternOf(line), said)
			}
		}
		previous = language
	}
}

// patternOf matches a whole line of output, however it is aligned. An ellipsis stands for any text.
func patternOf(line string) string {
	words := strings.Fields(strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*"))
	return `(?m)^ *` + strings.Join(words, " +") + ` *$`
}

func (w world) runLines(dir, lines string) (said string) {
	for line := range strings.Lines(lines) {
		want := 0
		if code := exitCode.FindStringSubmatch(line); code != nil {
			want, _ = strconv.Atoi(code[1]) // it is a digit
		}
		said += w.spawn("sh", "-c", `cd "$0" && `+line, dir).exits(want).said()
	}
	return said
}

func TestTheWorkflowsInTheDocs(t *testing.T) {
	w := newWorld(t).withOwnPolicy()
	w.setPolicy("approval: {notBySelf: true}")
	w.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: approve},
  rules: [{apiGroups: [""], resources: [secrets], verbs: [get, list, watch, update]}]}`)
	for role, kind := range map[string]string{"approve": "Role", "view": "ClusterRole"} {
		w.apply(fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %s},
  roleRef: {kind: %s, name: %[1]s}, subjects: [{kind: Group, name: belay-approvers}]}`, role, kind))
	}
	text, err := os.ReadFile("../../docs/guides/github-and-gitlab.md")
	require.NoError(t, err)
	blocks := block.FindAllStringSubmatch(string(text), -1)
	require.Len(t, blocks, 2)
	github, gitlab := blocks[0][2], blocks[1][2]

	actionlint, err := cluster.Tool(t.Context(), cluster.Actionlint)
	require.NoError(t, err)
	w.spawn(actionlint, w.files("belay.yml", github)+"/belay.yml").exits(0)

	type job struct{ Script []string }
	var jobs struct{ Plan, Deploy, Approve, Drift job }
	require.NoError(t, yaml.Unmarshal([]byte(gitlab), &jobs))
	w.dir = w.files("releases/shop.yaml", resourceWith("shop", "source: {path: ../chart}"))
	require.NoError(t, os.CopyFS(w.dir+"/chart", os.DirFS(shop)))
	w = w.with("PATH="+filepath.Dir(w.program)+":"+os.Getenv("PATH"), "GITLAB_CI=true", "CI_COMMIT_SHA=0a1b2c",
		"GITLAB_USER_LOGIN=lead")
	start := func(j job) *process { return w.elsewhere().spawn("sh", "-ec", strings.Join(j.Script, "\n")) }
	start(jobs.Plan).exits(0)
	deploy := start(jobs.Deploy).says("for a decision")
	start(jobs.Approve).exits(0)
	deploy.exits(0, "1 release: 1 deployed")
	require.Equal(t, "gitlab:lead", w.status().Decisions[0].By)
	start(jobs.Drift).exits(0, "matches revision 1")
}
