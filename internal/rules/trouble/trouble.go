// Package trouble classifies errors and failures, and decides whether a run should wait, retry or pause for each. It
// does no I/O.
package trouble

import (
	"cmp"
	"fmt"

	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// Kind is a row of the table in docs/reference/causes.md. A greater kind is graver.
type Kind int

// The kinds of trouble.
const (
	Slow Kind = iota + 1
	Transient
	MayHeal
	Final
	BadInput
)

// Trouble is one thing that is wrong. It is also an error, for code that already knows the kind.
type Trouble struct {
	// Kind decides the reaction, and ErrorCode anything else. The cause is only shown.
	Kind      Kind
	ErrorCode run.ErrorCode
	release.Cause
	// Ref is the object that could not be read, written or deleted, if there is one.
	Ref object.Ref
	// InInput is set if the source or the values are likely to be at fault.
	InInput bool
	// Recovering is set while the failed thing is up again and may stay up.
	Recovering bool
	// Lasting is set for trouble that is a state and has no attempts to count. It ends a wait once the grace is over.
	Lasting bool
}

func (t Trouble) Error() string { return t.String() }

// New makes a Trouble.
func New(kind Kind, reason, format string, args ...any) Trouble {
	return Trouble{Kind: kind, Cause: release.Cause{Reason: reason, Message: fmt.Sprintf(format, args...)}}
}

// WithCode gives the trouble its error code.
func (t Trouble) WithCode(code run.ErrorCode) Trouble {
	t.ErrorCode = code
	return t
}

// MayPass reports whether the very same request may well succeed a moment later.
func (t Trouble) MayPass() bool { return t.Kind == Transient || t.ErrorCode == run.CodeServer }

// BlamingInput marks the trouble as one that a fix is likely to end.
func (t Trouble) BlamingInput() Trouble {
	t.InInput = true
	return t
}

// Bad makes the error for bad input.
func Bad(format string, args ...any) error { return New(BadInput, run.ReasonBadInput, format, args...) }

// Invalid is the trouble of an object that the API server can never accept as it is.
func Invalid(format string, args ...any) Trouble {
	return New(Final, "Invalid", format, args...).WithCode(run.CodeInvalid).BlamingInput()
}

// Outage is the trouble of a cluster that does not answer.
func Outage(format string, args ...any) Trouble {
	return New(Transient, run.ReasonUnreachable, format, args...).WithCode(run.CodeOutage)
}

// NotServed is the trouble of a kind that the cluster does not serve, or not yet.
func NotServed(message string) Trouble {
	return New(Transient, "KindNotServed", "%s", message).WithCode(run.CodeNotServed)
}

// Unavailable is the trouble of a kind whose API is registered, and does not answer.
func Unavailable(apiVersion string) Trouble {
	t := New(Transient, "APIUnavailable", "the API %s does not answer, so nothing is known of its objects", apiVersion)
	t.Hint = "repair its APIService, which `kubectl get apiservices` shows"
	return t.WithCode(run.CodeUnavailable)
}

// Expired is the trouble of credentials that the cluster refuses, or that cannot be renewed.
func Expired(message string) Trouble {
	t := New(Final, "CredentialsExpired", "the cluster does not accept the credentials, which may have expired: %s",
		message)
	t.Hint = "log in again, then retry"
	return t.WithCode(run.CodeCredentials)
}

// About classifies an error that concerns one object of a release in that namespace.
func About(ref object.Ref, namespace string, err error) Trouble {
	t := Classify(err)
	t.Ref = ref
	t.Object = cmp.Or(t.Object, ref.Label(namespace))
	if t.ErrorCode == run.CodeImmutable {
		t.Hint = "to delete and recreate it: --replace-object " + ref.Label(namespace)
		if ref.HoldsData() {
			t.Hint = "to delete and recreate it, which loses its data and needs approval: --replace-object " +
				ref.Label(namespace)
		}
	}
	return t
}

// Refused lists the objects that are themselves at fault, as none is in an outage.
func Refused(troubles []Trouble) []object.Ref {
	var refs []object.Ref
	for _, t := range troubles {
		if t.Ref != (object.Ref{}) && !t.ErrorCode.OfTheCluster() {
			refs = append(refs, t.Ref)
		}
	}
	return refs
}
