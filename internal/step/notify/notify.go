// Package notify tells people of holds and endings, so that nobody has to watch a terminal.
package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// patience is short because a hold is shown only afterwards, and a cancelled pipeline has five seconds in all.
const patience = 2 * time.Second

// Summary is the status in one sentence.
func Summary(s release.Status) string {
	summary := fmt.Sprintf("%s in %s, revision %d: %s", s.Release, s.Namespace, s.Revision, s.Phase)
	if s.Hold != nil {
		summary += " at " + s.Hold.Step
	}
	if cause := s.Cause; cause != nil {
		summary += ": " + strings.TrimPrefix(cause.Object+": ", ": ") + cause.Message
	}
	return text.Line(summary, 1000)
}

// Event emits a Kubernetes Event about the run's journal.
func Event(ctx context.Context, cluster *kube.Cluster, state run.State, kind, reason, message string) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	now := meta.Now()
	_, err := cluster.Typed.CoreV1().Events(state.Namespace).Create(ctx, &core.Event{
		ObjectMeta: meta.ObjectMeta{GenerateName: "belay." + state.Release + "-"},
		InvolvedObject: core.ObjectReference{
			APIVersion: "v1", Kind: "Secret", Namespace: state.Namespace, Name: journal.Name(state.Release, state.Revision), UID: types.UID(state.Claim.JournalUID),
		},
		Type: kind, Reason: reason, Message: message, Source: core.EventSource{Component: "belay"}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}, meta.CreateOptions{})
	return err
}

// Post sends the status to a webhook, and tries once more if that fails.
func Post(ctx context.Context, transport *http.Transport, hook release.Webhook, status release.Status, link string) error {
	var body []byte
	var err error
	if hook.Slack {
		escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace // or a log could mention @channel
		body, err = json.Marshal(struct {
			Text     string `json:"text"`
			Markdown bool   `json:"mrkdwn"`
		}{Text: escape(Summary(status) + "\n" + link)})
	} else {
		body, err = json.Marshal(struct {
			release.Status
			Link string `json:"link"`
		}{status, link})
	}
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	defer transport.CloseIdleConnections()
	client := &http.Client{Transport: transport}
	if post(ctx, client, hook.URL, body) == nil {
		return nil
	}
	return post(ctx, client, hook.URL, body)
}

func post(ctx context.Context, client *http.Client, address string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return errors.New("its address is not a URL")
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err // the address itself is often the secret
	}
	defer response.Body.Close()
	if response.StatusCode >= 300 {
		return errors.New("it answered " + response.Status)
	}
	return nil
}
