package trouble

import (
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

	"github.com/belay/belay/internal/rules/fields"
	"github.com/belay/belay/internal/rules/run"
)

// ReasonThrottled is that of a cluster which says that it is overloaded.
const ReasonThrottled = "Throttled"

// Some errors can be told apart only by their text.
var (
	badCredentialsPhrases = []string{
		"getting credentials", "tls: bad certificate", "tls: expired certificate", "tls: certificate required",
		"tls: unknown certificate",
	}
	badKubeconfigPhrases = []string{
		"HTTP response to HTTPS client", "invalid header field", "unsupported protocol scheme",
		"Proxy Authentication Required",
	}
	immutablePhrases = []string{
		"immutable", "updates to statefulset spec", "may not change", "cannot change roleRef",
	}
	invalidObjectPhrases = []string{
		"failed to create typed", "failed to convert", "unable to convert", "failed to create manager",
		"failed to merge", "failed to prune", "failed to compare", "failed to update object", "error decoding",
		"cannot unmarshal", "too large", "larger than max", "field not declared in schema",
	}
	storageOutagePhrases = []string{
		"etcdserver:", "code = Unavailable", "deadline exceeded", "connection refused", "connection reset",
		"timed out", "i/o timeout",
	}
)

// All classifies each of the errors that err joins.
func All(err error) []Trouble {
	//nolint:errorlint // only the outermost join is a list of separate troubles
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return []Trouble{Classify(err)}
	}
	var all []Trouble
	for _, one := range joined.Unwrap() {
		all = append(all, All(one)...)
	}
	return all
}

// Classify says what kind of trouble an error is. It is an outage only if the cluster did not answer, or said that it
// is overloaded.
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
	switch {
	case meta.IsNoMatchError(err):
		return NotServed(message)
	case containsAny(message, badCredentialsPhrases...):
		return Expired(message)
	case untrusted:
		return New(Final, "UntrustedServer", "%s", message)
	case containsAny(message, badKubeconfigPhrases...):
		return New(Final, "BadKubeconfig", "%s", message)
	case isRequest:
		return Outage("the API server at %s cannot be reached: %v", hostOf(request.URL), request.Err)
	case isNetworkFailure(err):
		return Outage("the API server cannot be reached: %s", message)
	}
	return New(Final, "Failed", "%s", message)
}

func isNetworkFailure(err error) bool {
	_, isSocket := errors.AsType[*net.OpError](err)
	cutShort := errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF)
	brokenStream := containsAny(err.Error(), "http2:", "stream error", "when reading response body")
	return isSocket || cutShort || brokenStream || errors.Is(err, context.DeadlineExceeded)
}

// goValue is how the API server prints a value of the wrong type.
var goValue = regexp.MustCompile(`&value\.valueUnstructured\{Value:([^}]*)\}`)

func classifyStatus(err *apierrors.StatusError, message string) Trouble {
	code := err.Status().Code
	switch {
	case apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict):
		return Conflict(conflicting(err.Status().Details.Causes))
	case containsAny(message, "denied the request", "denied request"):
		return New(Final, "AdmissionDenied", "%s", message).WithCode(run.CodeDenied)
	case containsAny(message, "failed calling webhook", "conversion webhook for"):
		return New(Transient, "WebhookUnreachable", "%s", message).WithCode(run.CodeWebhook)
	case code == 401:
		return Expired(message)
	case code == 429:
		t := New(Transient, ReasonThrottled, "the API server is throttling requests: %s", message)
		return t.WithCode(run.CodeOutage)
	case code == 408, code >= 502 && code <= 504, apierrors.IsServerTimeout(err):
		return Outage("the API server failed: %s", message)
	case code >= 500:
		return classifyInternal(message)
	case code == 410, apierrors.IsConflict(err):
		return New(Transient, "ChangedMeanwhile", "%s", message)
	case code == 403 && containsAny(message, "exceeded quota", "status unknown for quota"):
		return New(MayHeal, "QuotaExceeded", "%s", message).WithCode(run.CodeQuota)
	case code == 404 && strings.Contains(message, "could not find the requested resource"):
		return NotServed(message)
	case code == 404, code == 403 && containsAny(message, "not found", "was found", "being terminated"):
		return New(MayHeal, "NotFound", "%s", message)
	case code == 403:
		return New(Final, "Forbidden", "%s", message).WithCode(run.CodeForbidden)
	case code == 422 && containsAny(message, immutablePhrases...):
		return New(Final, "ImmutableField", "%s", immutable(err, message)).WithCode(run.CodeImmutable)
	}
	return Invalid("%s", message)
}

// classifyInternal sorts what comes as HTTP 500, which the API server uses for any error that has no status of its own.
func classifyInternal(message string) Trouble {
	switch {
	case containsAny(message, invalidObjectPhrases...):
		return Invalid("%s", goValue.ReplaceAllString(message, "$1"))
	case containsAny(message, storageOutagePhrases...):
		return Outage("the API server cannot reach its storage: %s", message)
	}
	return New(MayHeal, "ServerError", "the API server failed: %s", message).WithCode(run.CodeServer)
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

// conflicting reads the fields from the causes of a conflict, each of which quotes a manager.
func conflicting(causes []metav1.StatusCause) []fields.Owned {
	var owned []fields.Owned
	for _, cause := range causes {
		_, rest, _ := strings.Cut(cause.Message, `"`)
		manager, _, _ := strings.Cut(rest, `"`)
		owned = append(owned, fields.Owned{Field: cause.Field, Manager: manager})
	}
	return owned
}

// Conflict is the trouble of a write that would take fields from others.
func Conflict(taken []fields.Owned) Trouble {
	var each []string
	for _, owned := range taken {
		each = append(each, fmt.Sprintf("%s is owned by %s", owned.Field, owned.Manager))
	}
	t := New(Final, "FieldConflict", "conflict: %s", strings.Join(each, "; "))
	t.Hint = "to take the fields over: --force-conflicts"
	return t.WithCode(run.CodeConflict)
}

func hostOf(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return address
	}
	return parsed.Host
}

func containsAny(s string, parts ...string) bool {
	for _, part := range parts {
		if strings.Contains(s, part) {
			return true
		}
	}
	return false
}
