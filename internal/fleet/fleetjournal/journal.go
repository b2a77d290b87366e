// Package fleetjournal stores the state, the source and the values of a fleet in its home namespace, so that every
// machine sees the same rollout.
//
// The Secret belay.fleet.NAME has the state and the owner's lease. The source and the values are in further Secrets,
// called parts, and so is the state of a very large fleet. Every write is a compare-and-swap.
package fleetjournal

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/journal"
)

// Format is the version of the Secret's layout. The state in it has a version of its own.
const Format = 1

const (
	secretType = "belay.dev/fleet"
	// fleetLabel is on the journal and its parts, and roleLabel tells those apart.
	fleetLabel      = "belay.dev/fleet"
	roleLabel       = "belay.dev/fleet-role"
	fenceAnnotation = "belay.dev/fence"

	// Together these keep the journal within the 1 MiB of a Secret.
	mostStateBytes = 600 << 10
	mostDiffBytes  = 300 << 10
)

// Name is that of a fleet's journal.
func Name(fleetName string) string { return "belay.fleet." + fleetName }

// contents is what the Secret holds.
type contents struct {
	header
	// packedState is empty if the state is in a part.
	packedState, packedDiffs []byte
}

type header struct {
	Owner lease `json:"owner"`
	// Renewed is the API server's time of the owner's last write.
	Renewed time.Time `json:"renewed"`
	// Rests is set if no owner looks for edits, and Unread if there is one that no owner has read.
	Rests     bool `json:"rests,omitempty"`
	Unread    bool `json:"unread,omitempty"`
	Inputs    part `json:"inputs"`
	StatePart part `json:"state,omitzero"`
	// DiffsOf is the ID of the gate whose diffs are kept.
	DiffsOf string `json:"diffsOf,omitempty"`
}

// lease repeats what must be known of the state without unpacking it.
type lease struct {
	Token      string         `json:"token"`
	Changes    int            `json:"serial"`
	Temporal   string         `json:"engine,omitempty"`
	Generation run.Generation `json:"generation,omitzero"`
}

func (j *contents) exists() bool { return len(j.packedState) > 0 || j.StatePart.Chunks > 0 }

func (j *contents) stamp() string {
	if !j.exists() {
		return ""
	}
	return cmp.Or(j.StatePart.ID, fmt.Sprintf("%.12x", sha256.Sum256(j.packedState)))
}

// reply has all but the state.
func (j *contents) reply(serverNow time.Time) fleet.Reply {
	return fleet.Reply{
		Stamp:        j.stamp(),
		IsUnread:     j.Unread,
		OwnerIn:      j.Owner.Temporal,
		OwnerListens: j.exists() && !j.Rests && serverNow.Sub(j.Renewed) <= journal.Silence,
	}
}

// UnreadableError means that the journal is there, and is damaged or too new.
type UnreadableError string

func (e UnreadableError) Error() string { return string(e) }

func decode(secret *core.Secret) (*contents, error) {
	if secret == nil {
		return &contents{}, nil
	}
	format, err := strconv.Atoi(string(secret.Data["format"]))
	if format > Format {
		return nil, UnreadableError(fmt.Sprintf("the Secret %s has format %d, from a newer Belay; "+
			"this one reads up to %d. Upgrade Belay; nothing was changed", secret.Name, format, Format))
	}
	j := &contents{packedState: secret.Data["state"], packedDiffs: secret.Data["diffs"]}
	if err != nil || json.Unmarshal(secret.Data["journal"], &j.header) != nil || !j.exists() {
		return nil, damaged(secret.Namespace, secret.Labels[fleetLabel])
	}
	return j, nil
}

func damaged(namespace, fleetName string) error {
	return UnreadableError(fmt.Sprintf("the Secret %s, which stores the fleet, is damaged. Restore it, "+
		"or remove it with `kubectl delete secrets -n %s -l %s=%s` and apply the file again",
		Name(fleetName), namespace, fleetLabel, fleetName))
}

func (j *contents) encode(fleetName string, secret *core.Secret) error {
	encoded, err := json.Marshal(j.header)
	if err != nil {
		return fmt.Errorf("encoding the fleet's journal: %w", err)
	}
	secret.Name = Name(fleetName)
	secret.Type = secretType
	secret.Data = map[string][]byte{
		"format": []byte(strconv.Itoa(Format)), "journal": encoded, "state": j.packedState, "diffs": j.packedDiffs,
	}
	meta.SetMetaDataLabel(&secret.ObjectMeta, fleetLabel, fleetName)
	meta.SetMetaDataLabel(&secret.ObjectMeta, roleLabel, "journal")
	fence := fleet.Fence{Token: j.Owner.Token, Changes: j.Owner.Changes}
	meta.SetMetaDataAnnotation(&secret.ObjectMeta, fenceAnnotation, fenceText(fence))
	return nil
}

func fenceText(fence fleet.Fence) string { return fmt.Sprint(fence.Token, "/", fence.Changes) }

func pack[T any](value T) ([]byte, error) {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	if err := json.NewEncoder(writer).Encode(value); err != nil {
		return nil, err
	}
	err := writer.Close()
	return packed.Bytes(), err
}

func unpack[T any](packed []byte, into *T) error {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	return json.NewDecoder(reader).Decode(into)
}
