package fleet

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
)

// Format is the version of a packed State. A field may be added within a version; any other change needs a new one,
// and a case in migrate.
const Format = 3

// ErrNotAState means that some bytes are no packed State.
var ErrNotAState = errors.New("this is not a fleet's state; start a fleet with belay fleet apply")

// Pack compresses the state, so that ten thousand members fit in a Secret and in one of Temporal's payloads.
func (s *State) Pack() ([]byte, error) {
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // the level is valid
	if err := json.NewEncoder(writer).Encode(s); err != nil {
		return nil, err
	}
	err := writer.Close()
	return packed.Bytes(), err
}

// Unpack is the reverse of Pack. It migrates a state of an earlier format.
func Unpack(packed []byte) (*State, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, ErrNotAState
	}
	plain, err := io.ReadAll(reader)
	if err != nil {
		return nil, ErrNotAState
	}
	s := &State{}
	err = json.Unmarshal(plain, s) // it reads the format even if other fields do not fit
	switch {
	case s.Format > Format:
		return nil, fmt.Errorf("the fleet's state has format %d, from a newer Belay; upgrade Belay", s.Format)
	case s.Format < Format:
		s, err = migrate(plain)
	}
	if err != nil || !s.Exists() || len(s.Passes) == 0 {
		return nil, ErrNotAState
	}
	return s, nil
}

// Packed is a State that is compressed when it travels through Temporal. Its State may be nil.
type Packed struct{ State *State }

// MarshalJSON implements json.Marshaler.
func (p Packed) MarshalJSON() ([]byte, error) {
	if p.State == nil {
		return []byte("null"), nil
	}
	packed, err := p.State.Pack()
	if err != nil {
		return nil, err
	}
	return json.Marshal(packed)
}

// UnmarshalJSON implements json.Unmarshaler.
func (p *Packed) UnmarshalJSON(data []byte) (err error) {
	var packed []byte
	if err := json.Unmarshal(data, &packed); err != nil || packed == nil {
		return err
	}
	p.State, err = Unpack(packed)
	return err
}
