// Package trouble sorts what goes wrong into kinds, and decides the reaction. It does no I/O.
package trouble

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/release"
)

// Kind is a row of the table in docs/causes.md. A greater kind is graver.
type Kind int

// The kinds of trouble.
const (
	Slow Kind = iota + 1
	Unreachable
	MayHeal
	Final
	BadInput
)

// Trouble is one thing that is wrong. It is also an error, for code that already knows the kind.
type Trouble struct {
	Kind Kind
	release.Cause
	// Recovering is set while the failed thing is up again and may stay up.
	Recovering bool
}

func (t Trouble) Error() string { return t.String() }

// New makes a Trouble.
func New(kind Kind, reason, format string, args ...any) Trouble {
	return Trouble{Kind: kind, Cause: release.Cause{Reason: reason, Message: fmt.Sprintf(format, args...)}}
}

// Bad makes the error for bad input.
func Bad(format string, args ...any) error { return New(BadInput, run.ReasonBadInput, format, args...) }

// About classifies an error that concerns one object.
func About(label string, err error) Trouble {
	t := Classify(err)
	t.Object = cmp.Or(t.Object, label)
	if t.Reason == ReasonImmutable {
		t.Hint = "to delete it and create it anew: --replace-object " + label
	}
	return t
}

// Reasons for refusals by the API server.
const (
	ReasonConflict  = "FieldConflict"
	ReasonImmutable = "ImmutableField"
	ReasonWebhook   = "WebhookUnreachable"
	ReasonNotServed = "KindNotServed"
	ReasonNotFound  = "NotFound"
	ReasonQuota     = "QuotaExceeded"
	ReasonExpired   = "CredentialsExpired"
	ReasonThrottled = "Throttled"
)

// All classifies each of the errors that err joins.
func All(err error) []Trouble {
	joined, ok := err.(interface{ Unwrap() []error }) //nolint:errorlint // only the outermost join is a list of separate troubles
	if !ok {
		return []Trouble{Classify(err)}
	}
	var all []Trouble
	for _, one := range joined.Unwrap() {
		all = append(all, All(one)...)
	}
	return all
}

// Classify says what kind of trouble an error is.
func Classify(err error) Trouble {
	if known, ok := errors.AsType[Trouble](err); ok {
		return known
	}
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return classifyStatus(status, err.Error())
	}
	message := err.Error()
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	request, isRequest := errors.AsType[*url.Error](err)
	_, isNetwork := errors.AsType[net.Error](err)
	switch {
	case meta.IsNoMatchError(err):
		return New(Unreachable, ReasonNotServed, "%s", message)
	case strings.Contains(message, "getting credentials"):
		return expired(message)
	case untrusted:
		return New(Final, "UntrustedServer", "%s", message)
	case isRequest:
		return New(Unreachable, run.ReasonUnreachable, "the API server at %s cannot be reached: %v", host(request.URL), request.Err)
	case isNetwork, errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF), errors.Is(err, context.DeadlineExceeded),
		containsAny(message, "http2:", "stream error", "when reading response body"):
		return New(Unreachable, run.ReasonUnreachable, "the API server cannot be reached: %s", message)
	}
	return New(Final, "Failed", "%s", message)
}

// goValue is how the API server prints a value of the wrong type.
var goValue = regexp.MustCompile(`&value\.valueUnstructured\{Value:([^}]*)\}`)

func classifyStatus(err *apierrors.StatusError, message string) Trouble {
	switch code := err.Status().Code; {
	case apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict):
		return conflict(err.Status().Details.Causes)
	case strings.Contains(message, "failed calling webhook"):
		return New(Unreachable, ReasonWebhook, "%s", message)
	case strings.Contains(message, "denied the request"), strings.Contains(message, "denied request"):
		return New(Final, "AdmissionDenied", "%s", message)
	// The API server reports an object that does not fit its schema as an internal error.
	case containsAny(message, "failed to create typed patch object", "failed to create typed live object"):
		return New(Final, "Invalid", "%s", goValue.ReplaceAllString(message, "$1"))
	case code == 401:
		return expired(message)
	case code == 429:
		return New(Unreachable, ReasonThrottled, "the API server is throttling requests: %s", message)
	case code >= 500, code == 408, code == 410, apierrors.IsConflict(err):
		return New(Unreachable, run.ReasonUnreachable, "the API server failed: %s", message)
	case code == 403 && containsAny(message, "exceeded quota", "status unknown for quota"):
		return New(MayHeal, ReasonQuota, "%s", message)
	case code == 404 && strings.Contains(message, "could not find the requested resource"):
		return New(Unreachable, ReasonNotServed, "%s", message)
	case code == 404, code == 403 && containsAny(message, "not found", "was found", "being terminated"):
		return New(MayHeal, ReasonNotFound, "%s", message)
	case code == 403:
		return New(Final, "Forbidden", "%s", message)
	case code == 422 && containsAny(message, "immutable", "updates to statefulset spec", "may not change", "cannot change roleRef"):
		return New(Final, ReasonImmutable, "%s", immutable(err, message))
	}
	return New(Final, "Invalid", "%s", message)
}

// immutable names the fields, without the dump of their values that the API server adds.
func immutable(err *apierrors.StatusError, message string) string {
	var fields []string
	if details := err.Status().Details; details != nil {
		for _, cause := range details.Causes {
			if strings.HasSuffix(cause.Message, "field is immutable") {
				fields = append(fields, cause.Field)
			}
		}
	}
	if len(fields) == 0 {
		return message
	}
	return strings.Join(fields, ", ") + " cannot be changed: the field is immutable"
}

func conflict(causes []metav1.StatusCause) Trouble {
	var fields []string
	for _, cause := range causes {
		fields = append(fields, fmt.Sprintf("%s is owned by %s", cause.Field, Manager(cause)))
	}
	t := New(Final, ReasonConflict, "conflict: %s", strings.Join(fields, "; "))
	t.Hint = "to take the fields over: --force-conflicts"
	return t
}

// Manager is the field manager that a conflict names.
func Manager(conflict metav1.StatusCause) string {
	_, rest, _ := strings.Cut(conflict.Message, `"`)
	name, _, _ := strings.Cut(rest, `"`)
	return name
}

func expired(message string) Trouble {
	t := New(Final, ReasonExpired, "the cluster does not accept the credentials, which may have expired: %s", message)
	t.Hint = "log in again, then retry"
	return t
}

func host(address string) string {
	if parsed, err := url.Parse(address); err == nil {
		return parsed.Host
	}
	return address
}

func containsAny(s string, parts ...string) bool {
	for _, part := range parts {
		if strings.Contains(s, part) {
			return true
		}
	}
	return false
}
