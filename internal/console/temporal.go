package console

import (
	"net/http"
	"net/url"

	"github.com/belay/belay/internal/console/login"
	"github.com/belay/belay/internal/rules/run"
)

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

// openInTemporal leads to a page with a link, since the page's policy lets no form lead to another address.
func openInTemporal(v *visit) error {
	if !v.OpensEngineUI {
		return errNoPage
	}
	address, err := v.engineAddress()
	if err != nil {
		return err
	}
	v.engineLinks.Add(v.place, address)
	v.redirect(v.URL("/temporal"))
	return nil
}

func (v *visit) engineAddress() (string, error) {
	if v.Kind == run.FleetPages {
		return v.fleets().UI(v.ctx, v.Name)
	}
	client, err := v.releases()
	if err != nil {
		return "", err
	}
	return client.UI(v.ctx, v.Namespace, v.Name)
}

func showTemporalLink(v *visit) error {
	address, isOpen := v.engineLinks.Get(v.place)
	if !isOpen {
		v.redirect(v.URL(""))
		return nil
	}
	v.ShowNotice(v.w, v.r, http.StatusOK, login.Notice{
		Title:   "Its history is ready",
		Message: "This machine's engine has it now, and shows it in Temporal's web UI.",
		Link:    address,
		Label:   "Open Temporal's UI",
	})
	return nil
}
