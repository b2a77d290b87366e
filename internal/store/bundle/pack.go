package bundle

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/klauspost/compress/gzip"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/trouble"
)

// Packed is a part of a bundle, ready to store.
type Packed struct {
	Digest string
	Data   []byte
}

// Pack encodes an Input or a Rendered.
func Pack[T Input | Rendered](part *T) (Packed, error) {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	if err := json.NewEncoder(writer).Encode(part); err != nil {
		return Packed{}, trouble.Bad("the values cannot be stored as JSON: %v", err)
	}
	err := writer.Close()
	return Packed{Digest: digest(packed.Bytes()), Data: packed.Bytes()}, err
}

// Unpack decodes an Input or a Rendered.
func Unpack[T Input | Rendered](packed Packed) (*T, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed.Data))
	if err != nil || digest(packed.Data) != packed.Digest {
		return nil, trouble.New(trouble.Final, "DamagedBundle",
			"the run's stored chart and values do not match their digest; abort the run and start again")
	}
	part := new(T)
	decoder := json.NewDecoder(reader)
	decoder.UseNumber()
	if err := decoder.Decode(part); err != nil {
		return nil, fmt.Errorf("decoding the run's stored chart and values: %w", err)
	}
	switch part := any(part).(type) {
	case *Input:
		*part = part.mapValues(restoreValue)
	case *Rendered:
		migrate(part)
	}
	return part, nil
}

// migrate completes what an earlier release has rendered, and changes nothing in what this one has. Those releases left
// a Secret's stringData as it was.
func migrate(rendered *Rendered) {
	fold := func(o manifest.Object) {
		if manifest.RefOf(o).Is("", "Secret") {
			manifest.FoldStringData(o)
		}
	}
	for _, entry := range rendered.Entries {
		fold(entry.Object)
	}
	for _, hook := range rendered.Hooks {
		fold(hook.Object)
	}
}

func digest(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }
