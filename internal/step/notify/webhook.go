package notify

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/release"
)

const (
	tryTimeout = 5 * time.Second
	// The waits between tries double from firstWait, unless the webhook asks for others, and end at longestDelivery.
	firstWait       = 250 * time.Millisecond
	longestWait     = time.Minute
	longestDelivery = 10 * time.Minute
	mostRetries     = 12
	mostRedirects   = 5
	// mostSilences bounds the copies that a webhook gets if it takes each message, and only answers too late.
	mostSilences = 3
)

var errNoAnswer = errors.New("it has not answered")

// webhook is where a message goes.
type webhook struct {
	release.Webhook
	transport *http.Transport
	// onTry gets the result of each try.
	onTry func(context.Context, error)
}

// Post returns once the message has arrived, or after the last try.
func Post(ctx context.Context, transport *http.Transport, to release.Webhook, message Message) error {
	w := webhook{Webhook: to, transport: transport, onTry: func(context.Context, error) {}}
	body, err := message.payload(w.Webhook)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, longestDelivery)
	defer cancel()
	return w.deliver(ctx, body)
}

// send waits only briefly, and fails if the message has not arrived by then. The tries go on after that, for as long as
// the process lives.
func (w webhook) send(ctx context.Context, message Message) error {
	body, err := message.payload(w.Webhook)
	if err != nil {
		return err
	}
	delivered := make(chan error, 1)
	go func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), longestDelivery)
		defer cancel()
		delivered <- w.deliver(ctx, body)
	}()
	select {
	case err := <-delivered:
		return err
	case <-time.After(timeout):
		return errNoAnswer
	}
}

// deliver returns the last try's failure.
func (w webhook) deliver(ctx context.Context, body []byte) (failure error) {
	defer w.transport.CloseIdleConnections()
	report := func(err error) {
		failure = err
		logs.Dropped(ctx, "sending a notification", err)
		w.onTry(ctx, err)
	}
	request, err := retryablehttp.NewRequestWithContext(ctx, http.MethodPost, w.URL, body)
	if err != nil {
		report(errors.New("its address is not a URL"))
		return failure
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Idempotency-Key", rand.Text())
	silences := 0
	client := &retryablehttp.Client{
		HTTPClient:   &http.Client{Transport: w.transport, Timeout: tryTimeout, CheckRedirect: postAgain(body)},
		RetryWaitMin: firstWait,
		RetryWaitMax: longestWait,
		RetryMax:     mostRetries,
		Backoff:      retryablehttp.DefaultBackoff,
		CheckRetry: func(ctx context.Context, response *http.Response, err error) (bool, error) {
			report(failureOf(response, err))
			if errors.Is(failure, errNoAnswer) {
				silences++
			}
			if silences == mostSilences {
				return false, nil
			}
			return retryablehttp.DefaultRetryPolicy(ctx, response, err)
		},
	}
	if response, err := client.Do(request); err == nil { // its own error has the address, which is often the secret
		_ = response.Body.Close()
	}
	return failure
}

func failureOf(response *http.Response, err error) error {
	if failed, isRequest := errors.AsType[*url.Error](err); isRequest {
		if failed.Timeout() {
			return errNoAnswer
		}
		return failed.Err
	}
	switch code := response.StatusCode; {
	case code < http.StatusMultipleChoices, code == http.StatusSeeOther: // which says that the message has been taken
		return nil
	case code < http.StatusBadRequest:
		return fmt.Errorf("it answered %s, and redirects to another host or without end", response.Status)
	default:
		return errors.New("it answered " + response.Status)
	}
}

// postAgain follows a redirect with the same message, where Go would send an empty GET. It stays on the webhook's own
// host, since a redirect to another is usually to a login page, which answers 200 and delivers nothing.
func postAgain(body []byte) func(*http.Request, []*http.Request) error {
	return func(next *http.Request, earlier []*http.Request) error {
		first := earlier[0]
		staysSafe := next.URL.Hostname() == first.URL.Hostname() &&
			(next.URL.Scheme == "https" || first.URL.Scheme == "http")
		if !staysSafe || len(earlier) > mostRedirects || next.Response.StatusCode == http.StatusSeeOther {
			return http.ErrUseLastResponse
		}
		next.Method = http.MethodPost
		next.Body = io.NopCloser(bytes.NewReader(body))
		next.ContentLength = int64(len(body))
		next.Header.Set("Content-Type", "application/json")
		return nil
	}
}
