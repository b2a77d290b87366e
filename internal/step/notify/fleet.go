package notify

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// AnnounceFleet posts each piece of a fleet's news to the webhook. What goes wrong is logged.
func AnnounceFleet(ctx context.Context, transport *http.Transport, hook release.Webhook, a fleet.Announcement) {
	link := cmp.Or(a.Status.ConsoleURL, "belay fleet status "+a.Status.Name)
	to := webhook{Webhook: hook, transport: transport, onTry: func(context.Context, error) {}}
	_ = parallel.Each(a.News, func(_ int, news fleet.News) error {
		document := struct {
			release.FleetStatus
			fleet.News
			Link string `json:"link"`
		}{a.Status, news, link}
		words := fleetSummary(a.Status, news) + "\nStarted by " + a.Status.StartedBy + "\n" + link
		return to.send(ctx, document, words)
	})
}

// fleetSummary is the news in one sentence.
func fleetSummary(s release.FleetStatus, news fleet.News) string {
	summary := fmt.Sprintf("Fleet %s, wave %d of %d: %s", s.Name, s.Wave, s.Waves, s.Phase)
	switch {
	case news.Cause != nil:
		cause := release.Cause{Object: news.Cause.Object, Message: news.Cause.Message}
		summary += fmt.Sprintf(": %s (%s)", cause, text.List(news.Cause.Members, 5))
	case s.Gate != nil:
		summary += fmt.Sprintf(" for %s (%s)", text.Count(len(s.Gate.Members), "member"), text.List(s.Gate.Members, 5))
	case s.Why != "":
		summary += ": " + s.Why
	}
	return text.Line(summary, 1000)
}
