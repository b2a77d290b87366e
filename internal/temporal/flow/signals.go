package flow

import (
	"bytes"
	"encoding/json"
	"strconv"

	"github.com/google/uuid"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/release"
)

// SignalledActions lists the decisions that are also signals.
func SignalledActions() []release.Action {
	return []release.Action{
		release.ActionRetry,
		release.ActionSkip,
		release.ActionFix,
		release.ActionApprove,
		release.ActionPause,
		release.ActionAbort,
		release.ActionRollback,
	}
}

// SignalID gives the execution's nth signal an ID, which a replay finds again.
func SignalID(ctx workflow.Context, n int) string {
	return uuid.NewSHA1(uuid.Nil, []byte(OriginalRunID(ctx)+"/"+strconv.Itoa(n))).String()
}

// ReceiveJSON decodes a signal itself, because Temporal drops one that does not decode, and a refusal must be recorded.
func ReceiveJSON[T any](ctx workflow.Context, channel workflow.ReceiveChannel, into *T) error {
	var raw converter.RawValue
	channel.Receive(ctx, &raw)
	return DecodeSignal(raw.Payload().GetData(), into)
}

// DecodeSignal is DecodeStrictly, and takes an empty payload too.
func DecodeSignal[T any](data []byte, into *T) error {
	data = bytes.TrimSpace(data)
	if len(data) == 0 || string(data) == `""` {
		return nil
	}
	return DecodeStrictly(data, into)
}

// DecodeStrictly refuses a key that it does not know, since people type these payloads.
func DecodeStrictly[T any](data []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}
