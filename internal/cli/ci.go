package cli

import (
	"bytes"
	"io"
	"os"
	"slices"

	"github.com/belay/belay/internal/util/text"
)

// onRunner reports whether the command is part of a CI job.
func onRunner() bool {
	isSet := func(name string) bool { return !slices.Contains([]string{"", "false", "0"}, os.Getenv(name)) }
	return slices.ContainsFunc([]string{"CI", "GITHUB_ACTIONS", "GITLAB_CI", "TF_BUILD", "JENKINS_URL"}, isSet)
}

// jobURL links to the CI job, where its runner says how.
func jobURL() string {
	if run := os.Getenv("GITHUB_RUN_ID"); run != "" {
		return os.Getenv("GITHUB_SERVER_URL") + "/" + os.Getenv("GITHUB_REPOSITORY") + "/actions/runs/" + run
	}
	for _, name := range []string{"CI_JOB_URL", "BUILDKITE_BUILD_URL", "CIRCLE_BUILD_URL", "BUILD_URL"} {
		if address := os.Getenv(name); text.IsHTTPURL(address) {
			return address
		}
	}
	return ""
}

// asText is a file to which nothing is written that a CI runner would take for a command of its own.
func asText(file *os.File) io.Writer {
	if !onRunner() {
		return file
	}
	return runnerLog{file}
}

// runnerLog takes whole lines.
type runnerLog struct{ io.Writer }

func (l runnerLog) Write(lines []byte) (int, error) {
	_, err := io.WriteString(l.Writer, text.WithoutRunnerCommands(string(lines)))
	return len(lines), err
}

// jsonAsText is JSON that says the same, and in which a runner finds no command.
func jsonAsText(data []byte) []byte {
	if !onRunner() {
		return data
	}
	return bytes.ReplaceAll(data, []byte("##"), []byte(`#\u0023`))
}
