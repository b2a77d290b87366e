package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/release"
)

// longestDelay is how far a Retry-After may put the second try off. A message that is to come later is dropped.
const longestDelay = 5 * time.Minute

// send posts the document to a webhook, or the words to Slack's, and tries once more if that fails. If the webhook
// asks for more time than a run can wait, the second try is made after send has returned.
func send[T any](ctx context.Context, transport *http.Transport, hook release.Webhook, document T, words string) error {
	body, err := payload(hook, document, words)
	if err != nil {
		return err
	}
	m := message{transport, hook.URL, body}
	now, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	delay, err := m.post(now)
	switch deadline, _ := now.Deadline(); {
	case err == nil || delay > longestDelay:
		return err
	case delay == 0 || delay+timeout/4 < time.Until(deadline):
		return m.postAfter(now, delay)
	}
	go func() {
		later, cancel := context.WithTimeout(context.WithoutCancel(ctx), delay+timeout)
		defer cancel()
		logs.Dropped(later, "sending a notification", m.postAfter(later, delay))
	}()
	return nil
}

func payload[T any](hook release.Webhook, document T, words string) ([]byte, error) {
	if !hook.Slack {
		return json.Marshal(document)
	}
	escaper := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;") // or a log could mention @channel
	return json.Marshal(struct {
		Text     string `json:"text"`
		Markdown bool   `json:"mrkdwn"`
	}{Text: escaper.Replace(words)})
}

type message struct {
	transport *http.Transport
	address   string
	body      []byte
}

func (m message) postAfter(ctx context.Context, delay time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(delay):
		_, err := m.post(ctx)
		return err
	}
}

// post also returns the delay that a refusal asks for.
func (m message) post(ctx context.Context) (time.Duration, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, m.address, bytes.NewReader(m.body))
	if err != nil {
		return 0, errors.New("its address is not a URL")
	}
	request.Header.Set("Content-Type", "application/json")
	defer m.transport.CloseIdleConnections()
	response, err := (&http.Client{Transport: m.transport}).Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return 0, failed.Err // the address itself is often the secret
	}
	defer response.Body.Close()
	if response.StatusCode >= 300 {
		delay := retryAfter(response.Header.Get("Retry-After"), time.Now())
		return delay, errors.New("it answered " + response.Status)
	}
	return 0, nil
}

// retryAfter reads seconds or a date. Anything else is no delay.
func retryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	at, _ := http.ParseTime(header) // the zero time is long past
	return max(at.Sub(now), 0)
}
