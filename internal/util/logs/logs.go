// Package logs carries a structured logger in a context, so that a line written anywhere names its release and step.
// A context that was given no logger logs nothing.
package logs

import (
	"context"
	"errors"
	"log/slog"

	"github.com/belay/belay/internal/util/text"
)

const longestError = 1000

type (
	loggerKey struct{}
	maskKey   struct{}
)

// Into returns a context that logs to the logger.
func Into(ctx context.Context, logger *slog.Logger) context.Context {
	return context.WithValue(ctx, loggerKey{}, logger)
}

// From is the context's logger. It masks nothing: pass any text from a user or a cluster through Error first.
func From(ctx context.Context) *slog.Logger {
	if logger, found := ctx.Value(loggerKey{}).(*slog.Logger); found {
		return logger
	}
	return slog.New(slog.DiscardHandler)
}

// With returns a context whose every line has the attributes, given as slog's keys and values.
func With(ctx context.Context, attributes ...any) context.Context {
	return Into(ctx, From(ctx).With(attributes...))
}

// WithMask returns a context that hides secrets in the errors that it logs. The mask is asked for only when needed.
func WithMask(ctx context.Context, mask func() text.Mask) context.Context {
	return context.WithValue(ctx, maskKey{}, mask)
}

// Error is the attribute for an error: one line, with the context's secrets hidden.
func Error(ctx context.Context, err error) slog.Attr {
	var mask text.Mask
	if get, found := ctx.Value(maskKey{}).(func() text.Mask); found {
		mask = get()
	}
	return slog.String("error", mask.Line(err.Error(), longestError))
}

// Dropped logs an error that its caller continues in spite of. doing says what failed, such as "deleting the journal".
// A nil error is not logged, and nor is one that only says that the context was cancelled.
func Dropped(ctx context.Context, doing string, err error) {
	if err == nil || errors.Is(err, context.Canceled) {
		return
	}
	From(ctx).Warn("Error dropped", "doing", doing, Error(ctx, err))
}
