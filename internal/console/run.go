package console

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/internal/console/login"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/secrets"
	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

type runPage struct {
	At place
	release.Status
	Cluster  string
	Headline string
	Badge    badge
	// Losses are the objects with data that the plan would delete.
	Losses  []string
	Already []string
	Causes  []release.Cause
	// Standing says how its objects stand now, and Printed is what its hooks are logging.
	Standing     []string
	Printed      []release.Log
	EarlierHolds []release.PastHold
	Plots        []plot
	// HasDiff is set once the revision has a record.
	HasDiff bool
	// IsEarlier is set for a revision that the address names. Nothing is decided there.
	IsEarlier bool
	Decision  decisionPanel
	Temporal  temporalLink
}

// decisionPanel is the form with the buttons.
type decisionPanel struct {
	At      place
	Choices []choice
	form
	// Shown is what the visitor is looking at. HasChanged is set if that is no longer what there is to decide.
	Shown      string
	HasChanged bool
	// LacksRights is set if there are choices, and none of them is the visitor's.
	LacksRights bool
	Refusal     *problem
}

// temporalLink leads to a workflow's history: by its address, or by a button that starts the engine.
type temporalLink struct {
	WorkflowID, URL, Action string
}

func (v *visit) temporalLink(workflowID string) temporalLink {
	link := temporalLink{WorkflowID: workflowID}
	switch {
	case workflowID == "":
	case v.TemporalUI != "":
		link.URL = v.TemporalUI + "/" + url.PathEscape(workflowID)
	case v.OpensEngineUI:
		link.Action = v.URL("/temporal")
	}
	return link
}

// read uses the namespace's deploying account, if there is one. If that may not read, the console's own account does,
// and ownRights is set.
func read[T any](v *visit, do func(*starter.Client) (T, error)) (_ T, ownRights bool, _ error) {
	var found T
	client, err := v.releases()
	if err == nil {
		found, err = do(client)
	}
	if v.cluster.deployer == "" || !apierrors.IsForbidden(err) {
		return found, false, err
	}
	client, err = v.cluster.own.releases()
	if err == nil {
		found, err = do(client)
	}
	return found, true, err
}

func (v *visit) number(name string) int {
	n, _ := strconv.Atoi(v.r.Form.Get(name)) // zero means the latest
	return max(n, 0)
}

func (v *visit) status(revision int) (release.Status, error) {
	status, ownRights, err := read(v, func(client *starter.Client) (status release.Status, err error) {
		if revision > 0 {
			status, err = client.StatusAt(v.ctx, v.Namespace, v.Name, revision)
		} else {
			status, err = client.Status(v.ctx, v.Namespace, v.Name)
		}
		if v.May == nil { // the client has the visitor's own credentials
			client.RevealLogs(v.ctx, &status)
		}
		return status, err
	})
	if v.MayReadLog != nil {
		secrets.Reveal(&status, func(namespace, pod string) bool {
			return v.MayReadLog(v.ctx, v.person, namespace, pod)
		})
	}
	if _, isRefused := errors.AsType[*starter.RefusedError](err); isRefused && revision > 0 {
		return status, problem{http.StatusNotFound, "There is no such revision", text.Line(err.Error(), 500)}
	}
	if ownRights { // a journal can name any object, and must not have it looked at with those
		status.Now = nil
		status.Warnings = append(status.Warnings, "the namespace has no service account "+v.cluster.deployer+
			" that may deploy there, so nothing can be decided in the console")
	}
	return status, err
}

func showRun(v *visit) error { return v.renderRun(http.StatusOK, form{}, nil) }

// renderRun shows the run as it stands, with the refusal of what was sent if there is one.
func (v *visit) renderRun(code int, sent form, refusal *problem) error {
	revision := v.number("revision")
	status, err := v.status(revision)
	if err != nil {
		return err
	}
	page := runPage{
		At:        v.place,
		Status:    status,
		Cluster:   v.cluster.name,
		Badge:     runBadge(status),
		Already:   words.AlreadyRan(status),
		IsEarlier: revision > 0,
		Temporal:  v.temporalLink(status.WorkflowID),
	}
	brief := status
	brief.Serving = "" // which has a line of its own
	page.Headline = words.Headline(brief)
	page.Steps = slices.DeleteFunc(slices.Clone(status.Steps), words.IsBookkeeping)
	if status.Cause != nil {
		page.Causes = append([]release.Cause{*status.Cause}, status.OtherCauses...)
	}
	if status.Hold != nil && status.Hold.Step == run.ApprovalStep {
		page.Losses = dataLosses(status)
	}
	page.Standing = words.Standing(status)
	page.Printed = printedBy(status)
	page.HasDiff = hasRecord(status)
	page.EarlierHolds = slices.DeleteFunc(slices.Clone(status.Holds), func(hold release.PastHold) bool {
		return status.Hold != nil && status.Hold.ID == hold.ID || hold.Step == run.ApprovalStep
	})
	for _, series := range status.Checks {
		page.Plots = append(page.Plots, plotOf(series))
	}
	if !page.IsEarlier {
		page.Decision, err = v.runPanel(status)
		if err != nil {
			return err
		}
		page.Decision.Reason = sent.Reason
		page.Decision.Refusal = refusal
	}
	v.render(code, "run", v.Name+": "+page.Badge.Text, page)
	return nil
}

func hasRecord(status release.Status) bool {
	isWritten := func(step release.Step) bool { return step.ID == "record" && step.State == release.StepDone }
	isHelms := len(status.Steps) == 0
	return status.Operation != release.Uninstall && (isHelms || slices.ContainsFunc(status.Steps, isWritten))
}

// printedBy is the output of the hooks, unless the evidence has their logs.
func printedBy(status release.Status) (logs []release.Log) {
	shown := slices.Concat(status.Logs, status.HookLogs)
	for _, output := range status.Output {
		log := release.Log{Object: output.Pod, Container: output.Container, Text: strings.Join(output.Lines, "\n")}
		isShown := func(other release.Log) bool { return strings.HasSuffix(other.Object, output.Pod) }
		if !slices.ContainsFunc(shown, isShown) {
			logs = append(logs, log)
		}
	}
	return logs
}

// runID tells a run from any other that has had its revision.
func runID(status release.Status) string {
	return strconv.Itoa(status.Revision) + "." + strconv.FormatInt(status.StartedAt.UnixMilli(), 10)
}

func (v *visit) runPanel(status release.Status) (decisionPanel, error) {
	panel := decisionPanel{At: v.place, form: form{Seen: runID(status)}}
	var actions []release.Action
	var fitting release.Action
	switch {
	case status.Hold != nil:
		actions = status.Hold.Choices
		panel.Hold = status.Hold.ID
		var options string
		fitting, options = words.FittingDecision(status)
		if fitting == release.ActionRetry {
			panel.Option = text.Line(options, 300)
		}
	case status.OwnerLost:
		fitting = release.ActionRetry
		actions = []release.Action{fitting, release.ActionAbort}
	case status.Phase.Moving() && status.WorkflowID != "":
		actions = []release.Action{release.ActionPause, release.ActionAbort}
	}
	return v.offer(panel, choicesAt(status), actions, fitting)
}

// offer fills in the choices that the visitor may make. A page that has had buttons is never given those of
// another hold, since its reader would press them for what they have read.
func (v *visit) offer(
	panel decisionPanel, known map[release.Action]choice, actions []release.Action, fitting release.Action,
) (decisionPanel, error) {
	offered := panel.Hold
	if offered == "" && len(actions) > 0 {
		offered = string(actions[0])
	}
	panel.Shown = cmp.Or(v.r.Header.Get("Belay-Shown"), offered)
	letsItGoOn := panel.Hold != "" || offered == string(release.ActionRetry)
	panel.HasChanged = letsItGoOn && offered != panel.Shown
	if panel.HasChanged {
		return panel, nil
	}
	allowed, err := v.allowed(actions)
	panel.Choices = choicesOf(known, allowed, fitting)
	panel.LacksRights = len(allowed) == 0 && len(actions) > 0
	return panel, err
}

type diffPage struct {
	At place
	release.Diff
}

func showDiff(v *visit) error {
	diff, _, err := read(v, func(client *starter.Client) (release.Diff, error) {
		return client.Diff(v.ctx, v.Namespace, v.Name, v.number("from"), v.number("to"))
	})
	if err != nil {
		return err
	}
	v.render(http.StatusOK, "diff", v.Name+": changes", diffPage{v.place, diff})
	return nil
}

type historyPage struct {
	At place
	// Revisions are newest first.
	Revisions []release.Revision
}

func showHistory(v *visit) error {
	history, _, err := read(v, func(client *starter.Client) ([]release.Revision, error) {
		return client.History(v.ctx, v.Namespace, v.Name)
	})
	if err != nil {
		return err
	}
	slices.Reverse(history)
	v.render(http.StatusOK, "history", v.Name+": revisions", historyPage{v.place, history})
	return nil
}

func openRunInTemporal(v *visit) error {
	return v.openInTemporal(func() (string, error) {
		client, err := v.releases()
		if err != nil {
			return "", err
		}
		return client.UI(v.ctx, v.Namespace, v.Name)
	})
}

// openInTemporal answers with a link, since the page's policy lets no form lead to another address.
func (v *visit) openInTemporal(open func() (address string, _ error)) error {
	if !v.OpensEngineUI {
		return errNoPage
	}
	address, err := open()
	if err != nil {
		return err
	}
	ShowNotice(v.w, v.r, http.StatusOK, login.Notice{
		Title:   "Its history is ready",
		Message: "This machine's engine has it now, and shows it in Temporal's web UI.",
		Link:    address,
		Label:   "Open Temporal's UI",
	})
	return nil
}
