package remind

import (
	"strings"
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
	// link gives its page in the console, or else a command.
	link                        func(run.Policy) string
	startedBy, description, job string
	// look finds out what has changed since, once a reminder is due. It gives nil if no person is needed after all.
	look func() (*news, error)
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
	link := w.link(policy)
	origin := notify.OriginIn(cluster, policy, "", link)
	waited := duration.HumanDuration(now.Sub(w.since))
	headline := "Reminder: nobody has decided on this for " + waited + ". " + w.summary
	if w.isLost {
		headline = "Reminder: the process that was running this has been gone for " + waited + ". " + w.summary
	}
	if found.Remark != "" {
		headline = strings.TrimRight(headline, ".:; ") + ". " + found.Remark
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
