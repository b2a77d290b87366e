package connection

import (
	"errors"
	"net/url"
	"path"
	"strings"

	"github.com/belay/belay/internal/kube"
)

// ErrExternalUI means that the web UI is not the embedded engine's.
var ErrExternalUI = errors.New(
	"an external Temporal has a web UI of its own; `belay status` shows the workflow ID to look for there")

// OpenUI gives the embedded engine the credentials for what is started or resumed in its web UI.
func (c *Conn) OpenUI(caller *kube.Credentials) error {
	if c.EngineDir == "" {
		return ErrExternalUI
	}
	credentials, err := c.ShareCredentials(caller)
	if err != nil {
		return err
	}
	return c.EngineDir.SetUICredentials(credentials)
}

// UIAddress is the embedded engine's list of workflows, or a path below that, with its token.
func (c *Conn) UIAddress(below string) string {
	return c.Engine.UI + path.Join("/namespaces", c.Namespace, "workflows", below) + "?token=" + c.Engine.Token
}

// WorkflowsPage is the list of a namespace's workflows, in the web UI of an external Temporal.
func WorkflowsPage(ui, namespace string) string {
	return strings.TrimSuffix(ui, "/") + "/namespaces/" + url.PathEscape(namespace) + "/workflows"
}
