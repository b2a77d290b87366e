package remind

import (
	"cmp"
	"time"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/step/notify"
	"github.com/belay/belay/release"
)

// wait is something that only a person can move on: a run, a fleet or the plan of a set.
type wait struct {
	// id changes when it has been answered, even if it then waits again.
	id    string
	since time.Time
	// isSilenced is set while nobody can do anything about it, as during a freeze.
	isSilenced bool
	// about is the Secret that it is kept in, and webhook is the one that it was started with.
	about   core.ObjectReference
	webhook release.Webhook

	// summary says where it stands, and isLost is set if that is because its process has died.
	summary string
	isLost  bool
	// page is the kind of its page in the console, if it has one, and command is the link if it has none.
	page, name, command         string
	startedBy, description, job string
	// look finds out what has changed since, once a reminder is due.
	look func() news
}

// news is how a wait stands now. At most one of the three documents is set.
type news struct {
	// Remark says that the cause is over, if it is.
	Remark string `json:"remark,omitempty"`
	*release.Status
	Fleet *release.FleetStatus `json:"fleet,omitempty"`
	Plan  *release.Proposal    `json:"proposal,omitempty"`
}

func (w wait) message(cluster *kube.Cluster, policy run.Policy, found news, now time.Time) notify.Message {
	link := w.command
	if w.page != "" {
		link = cmp.Or(policy.PageURL(w.page, w.about.Namespace, w.name), link)
	}
	origin := notify.OriginIn(cluster, policy, "", link)
	waited := duration.HumanDuration(now.Sub(w.since))
	headline := "Reminder: nobody has answered for " + waited + ". " + w.summary
	if w.isLost {
		headline = "Reminder: the process that was running this has been gone for " + waited + ". " + w.summary
	}
	if found.Remark != "" {
		headline += ". " + found.Remark
	}
	document := struct {
		news
		notify.Origin
		Event string    `json:"event"`
		Since time.Time `json:"waitingSince"`
	}{found, origin, "reminder", w.since.UTC()}
	lines := append([]string{headline}, origin.Lines(w.startedBy, w.description, w.job)...)
	return notify.Message{Document: document, Lines: lines, Link: link}
}
