package trouble

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/text"
)

func TestClassify(t *testing.T) {
	status := func(code int32, message string) error {
		return fmt.Errorf("applying: %w", &apierrors.StatusError{ErrStatus: meta.Status{Code: code, Message: message}})
	}
	for _, row := range []struct {
		err    error
		kind   Kind
		reason string
	}{
		{&url.Error{URL: "https://cluster:6443/api", Err: io.EOF}, Unreachable, run.ReasonUnreachable},
		{status(429, "slow down"), Unreachable, ReasonThrottled},
		{status(503, "etcd is away"), Unreachable, run.ReasonUnreachable},
		{apierrors.NewConflict(schema.GroupResource{}, "a", errors.New("stale")), Unreachable, run.ReasonUnreachable},
		{status(500, `failed calling webhook "a": connection refused`), Unreachable, ReasonWebhook},
		{&apimeta.NoKindMatchError{}, Unreachable, ReasonNotServed},
		{status(403, "exceeded quota: small"), MayHeal, ReasonQuota},
		{status(403, `serviceaccount "a" not found`), MayHeal, ReasonNotFound},
		{status(403, "cannot patch"), Final, "Forbidden"},
		{status(401, "Unauthorized"), Final, ReasonExpired},
		{status(400, `admission webhook "a" denied the request`), Final, "AdmissionDenied"},
		{status(422, "field is immutable"), Final, ReasonImmutable},
		{status(500, "failed to create typed patch object"), Final, "Invalid"},
		{apierrors.NewApplyConflict([]meta.StatusCause{{Type: meta.CauseTypeFieldManagerConflict}}, ""), Final, ReasonConflict},
		{Bad("no such chart"), BadInput, run.ReasonBadInput},
	} {
		got := Classify(row.err)
		require.Equal(t, []any{row.kind, row.reason}, []any{got.Kind, got.Reason}, row.err.Error())
	}
}

func TestReact(t *testing.T) {
	of := func(kind Kind, attempts int) []Trouble {
		trouble := New(kind, "", "")
		trouble.Attempts = attempts
		return []Trouble{trouble}
	}
	recovering := of(MayHeal, 5)
	recovering[0].Recovering = true
	for name, row := range map[string]struct {
		Situation
		want Reaction
	}{
		"nothing wrong":             {Situation{}, Wait},
		"slow":                      {Situation{Troubles: of(Slow, 99), Troubled: time.Minute}, Wait},
		"slow for too long":         {Situation{Troubles: of(Slow, 0), Elapsed: 5 * time.Minute}, TimeOut},
		"unreachable many times":    {Situation{Troubles: of(Unreachable, 99), Troubled: time.Minute}, Retry},
		"too few attempts":          {Situation{Troubles: of(MayHeal, 4), Troubled: time.Minute}, Retry},
		"within the grace":          {Situation{Troubles: of(MayHeal, 5), Troubled: 29 * time.Second}, Retry},
		"while others start":        {Situation{Troubles: of(MayHeal, 5), Troubled: time.Minute, OthersStarting: true}, Retry},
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
