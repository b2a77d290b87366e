package notify

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

func TestAMessageForTeamsIsACardOfPlainText(t *testing.T) {
	message := Message{Lines: []string{"[paused](https://evil.example)", "", "by <at>all</at>"}}
	message.Link = "https://c.example/1"
	payload, err := message.payload(release.Webhook{Teams: true})
	require.NoError(t, err)
	require.JSONEq(t, `{"type": "message", "attachments": [{
		"contentType": "application/vnd.microsoft.card.adaptive",
		"content": {
			"$schema": "http://adaptivecards.io/schemas/adaptive-card.json", "type": "AdaptiveCard", "version": "1.2",
			"body": [
				{"type": "RichTextBlock", "inlines": [
					{"type": "TextRun", "text": "[paused](https://evil.example)", "weight": "Bolder"}]},
				{"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": "by <at>all</at>"}]},
				{"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": "https://c.example/1"}]}],
			"actions": [{"type": "Action.OpenUrl", "title": "Open in Belay", "url": "https://c.example/1"}]}}]}`,
		string(payload))

	message.Link = "belay status shop"
	payload, err = message.payload(release.Webhook{Teams: true})
	require.NoError(t, err)
	require.NotContains(t, string(payload), "OpenUrl")
}
