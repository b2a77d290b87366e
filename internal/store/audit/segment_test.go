package audit

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

// format1 is a segment's entries as that format has them, before compression.
const format1 = `[{"at":"2026-01-01T12:00:00Z","namespace":"prod","release":"shop","revision":2,"action":"fix",` +
	`"result":"Done","by":"ada","claimed":true,"reason":"why","detail":"set a","chart":"shop-1.0.0",` +
	`"chartDigest":"sha256:1","ciURL":"https://ci.example","source":"fleet shop","run":"r","id":"r/1","recordUID":"u"}]`

func TestASegmentOfFormat1OpensWhole(t *testing.T) {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	fmt.Fprint(writer, format1)
	require.NoError(t, writer.Close())
	secret := newSegment("shop").secret
	secret.Namespace, secret.Data = "prod", map[string][]byte{"format": []byte("1"), "entries": packed.Bytes()}

	entries, err := Decode(secret)
	require.NoError(t, err)
	again, err := json.Marshal(entries)
	require.NoError(t, err)
	require.JSONEq(t, format1, string(again))

	secret.Data["format"] = []byte("2")
	_, err = Decode(secret)
	require.ErrorContains(t, err, "from a newer Belay")
}
