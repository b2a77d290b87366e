package notify

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Message is one notification, for a webhook of any format.
type Message struct {
	// Document is what the format json sends.
	Document any
	// Lines are for a chat, and the first is the headline. Empty ones are left out.
	Lines []string
	// Link is a web address or a command.
	Link string
}

// Origin is the part of a document that says where it comes from.
type Origin struct {
	Link string `json:"link"`
	// Cluster is the task queue of the cluster's own workers, or else its address. ClusterName is for people.
	Cluster     string `json:"cluster"`
	ClusterName string `json:"clusterName"`
}

// OriginIn names a cluster as its policy does. Failing that, it takes the task queue of the cluster's own workers if
// that is given, then the caller's kube context, and then the address.
func OriginIn(cluster *kube.Cluster, policy run.Policy, queue, link string) Origin {
	return Origin{
		Link:        link,
		Cluster:     cmp.Or(queue, cluster.Name()),
		ClusterName: text.Line(cmp.Or(policy.ClusterName, queue, cluster.ContextName(), cluster.Name()), 200),
	}
}

// Lines say where a run is, and who has started it how.
func (o Origin) Lines(startedBy, description, job string) []string {
	return []string{"Cluster " + o.ClusterName + ", started by " + startedBy, description, job}
}

func (m Message) payload(to release.Webhook) ([]byte, error) {
	lines := slices.DeleteFunc(append(slices.Clone(m.Lines), m.Link), func(line string) bool { return line == "" })
	switch {
	case to.Slack:
		return json.Marshal(forSlack(lines))
	case to.Teams:
		return json.Marshal(forTeams(lines, m.Link))
	default:
		return json.Marshal(m.Document)
	}
}

type object = map[string]any

func forSlack(lines []string) object {
	escaper := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;") // or a log could mention @channel
	return object{"text": escaper.Replace(strings.Join(lines, "\n")), "mrkdwn": false}
}

// forTeams is an Adaptive Card, as the webhook of a Teams workflow takes it. Its text is in TextRuns, since Teams would
// read Markdown in a TextBlock.
func forTeams(lines []string, link string) object {
	var body []object
	for i, line := range lines {
		textRun := object{"type": "TextRun", "text": line}
		if i == 0 {
			textRun["weight"] = "Bolder"
		}
		body = append(body, object{"type": "RichTextBlock", "inlines": []object{textRun}})
	}
	card := object{
		"$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
		"type":    "AdaptiveCard",
		"version": "1.2",
		"body":    body,
	}
	if text.IsHTTPURL(link) {
		card["actions"] = []object{{"type": "Action.OpenUrl", "title": "Open in Belay", "url": link}}
	}
	attachment := object{"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
	return object{"type": "message", "attachments": []object{attachment}}
}
