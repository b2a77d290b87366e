package trouble

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/text"
)

func TestClassify(t *testing.T) {
	status := func(code int32, message string) error {
		return fmt.Errorf("applying: %w", &apierrors.StatusError{ErrStatus: meta.Status{Code: code, Message: message}})
	}
	request := func(err error) error { return &url.Error{URL: "https://cluster:6443/api", Err: err} }
	for _, row := range []struct {
		err    error
		kind   Kind
		fault  run.ErrorCode
		reason string
	}{
		{request(io.EOF), Transient, run.CodeOutage, "Unreachable"},
		{status(429, "slow down"), Transient, run.CodeOutage, "Throttled"},
		{status(503, "etcd is away"), Transient, run.CodeOutage, "Unreachable"},
		{status(504, "Timeout: request did not complete"), Transient, run.CodeOutage, "Unreachable"},
		{status(500, "etcdserver: leader changed"), Transient, run.CodeOutage, "Unreachable"},

		{apierrors.NewConflict(schema.GroupResource{}, "a", errors.New("stale")), Transient, "", "ChangedMeanwhile"},
		{
			status(500, `failed calling webhook "a": connection refused`),
			Transient, run.CodeWebhook, "WebhookUnreachable",
		},
		{
			status(500, `conversion webhook for a/v1, Kind=A failed: i/o timeout`),
			Transient, run.CodeWebhook, "WebhookUnreachable",
		},
		{&apimeta.NoKindMatchError{}, Transient, run.CodeNotServed, "KindNotServed"},
		{status(500, "a panic"), MayHeal, run.CodeServer, "ServerError"},
		{status(403, "exceeded quota: small"), MayHeal, run.CodeQuota, "QuotaExceeded"},
		{status(403, `serviceaccount "a" not found`), MayHeal, "", "NotFound"},

		{status(403, "cannot patch"), Final, run.CodeForbidden, "Forbidden"},
		{status(401, "Unauthorized"), Final, run.CodeCredentials, "CredentialsExpired"},
		{
			request(errors.New("remote error: tls: expired certificate")),
			Final, run.CodeCredentials, "CredentialsExpired",
		},
		{request(Expired("invalid_grant")), Final, run.CodeCredentials, "CredentialsExpired"},
		{request(errors.New("http: server gave HTTP response to HTTPS client")), Final, "", "BadKubeconfig"},
		{&fs.PathError{Op: "open", Path: "token", Err: syscall.ENOENT}, Final, "", "Failed"},
		{status(400, `admission webhook "a" denied the request`), Final, run.CodeDenied, "AdmissionDenied"},
		{status(500, `admission webhook "a" denied the request: timed out`), Final, run.CodeDenied, "AdmissionDenied"},
		{status(422, "field is immutable"), Final, run.CodeImmutable, "ImmutableField"},
		{status(500, "failed to create typed patch object"), Final, run.CodeInvalid, "Invalid"},
		{status(500, "failed to convert new object: quantities must match"), Final, run.CodeInvalid, "Invalid"},
		{status(500, "etcdserver: request is too large"), Final, run.CodeInvalid, "Invalid"},
		{
			apierrors.NewApplyConflict([]meta.StatusCause{{Type: meta.CauseTypeFieldManagerConflict}}, ""),
			Final, run.CodeConflict, "FieldConflict",
		},
		{Bad("no such chart"), BadInput, "", run.ReasonBadInput},
	} {
		got := Classify(row.err)
		require.Equal(t, row.kind, got.Kind, row.err.Error())
		require.Equal(t, row.fault, got.ErrorCode, row.err.Error())
		require.Equal(t, row.reason, got.Reason, row.err.Error())
	}
}

func TestOnlyObjectsThatAreThemselvesAtFaultCountAsRefused(t *testing.T) {
	ref := func(name string) object.Ref { return object.Ref{Kind: "ConfigMap", Name: name} }
	troubles := []Trouble{
		About(ref("invalid"), "", Invalid("no")),
		About(ref("unanswered"), "", io.EOF),
		About(ref("expired"), "", Expired("")),
		Invalid("no object"),
	}
	require.Equal(t, []object.Ref{ref("invalid")}, Refused(troubles))
}

func TestReact(t *testing.T) {
	of := func(kind Kind, attempts int) []Trouble {
		trouble := New(kind, "", "")
		trouble.Attempts = attempts
		return []Trouble{trouble}
	}
	recovering := of(MayHeal, 5)
	recovering[0].Recovering = true
	amongStarting := Situation{Troubles: of(MayHeal, 5), Troubled: time.Minute, OthersStarting: true}
	for name, row := range map[string]struct {
		Situation
		want Reaction
	}{
		"nothing wrong":             {Situation{}, Wait},
		"slow":                      {Situation{Troubles: of(Slow, 99), Troubled: time.Minute}, Wait},
		"slow for too long":         {Situation{Troubles: of(Slow, 0), Elapsed: 5 * time.Minute}, TimeOut},
		"unreachable many times":    {Situation{Troubles: of(Transient, 99), Troubled: time.Minute}, Retry},
		"too few attempts":          {Situation{Troubles: of(MayHeal, 4), Troubled: time.Minute}, Retry},
		"within the grace":          {Situation{Troubles: of(MayHeal, 5), Troubled: 29 * time.Second}, Retry},
		"while others start":        {amongStarting, Retry},
		"while it is up again":      {Situation{Troubles: recovering, Troubled: time.Minute}, Retry},
		"out of attempts and grace": {Situation{Troubles: of(MayHeal, 5), Troubled: 30 * time.Second}, GiveUp},
		"final":                     {Situation{Troubles: append(of(Slow, 0), of(Final, 1)...)}, Pause},
		"bad input":                 {Situation{Troubles: append(of(Final, 1), of(BadInput, 1)...)}, Refuse},
	} {
		require.Equal(t, row.want, React(row.Situation, run.DefaultLimits()), name)
	}
}

func TestEqualCausesAreOneMaskedLineAndTheGravestComesFirst(t *testing.T) {
	troubles := []Trouble{New(Slow, "Unhealthy", "probe")}
	for range 200 {
		troubles = append(troubles, New(MayHeal, "Crash", "password hunter22\nrefused"))
	}
	causes := Causes(troubles, text.NewMask("hunter22"), 5)
	require.Len(t, causes, 2)
	require.Equal(t, "password *** refused", causes[0].Message)
	require.Equal(t, 200, causes[0].Count)
}
