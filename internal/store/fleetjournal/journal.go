// Package fleetjournal keeps a fleet's state and input in its home, so that every machine sees one rollout.
//
// The Secret belay.fleet.NAME has the owner, the state, and what others leave for the owner. What does not fit is in
// parts beside it: the input always, and the state of a very large fleet.
package fleetjournal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/klauspost/compress/gzip"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/release"
)

// Format is the version of the stored form. A field may be added within a version.
const Format = 1

const (
	secretType = "belay.dev/fleet"
	// fleetLabel is on the journal and its parts, and roleLabel tells those apart.
	fleetLabel      = "belay.dev/fleet"
	roleLabel       = "belay.dev/fleet-role"
	fenceAnnotation = "belay.dev/fence"

	// Together these keep the journal within the 1 MiB of a Secret.
	mostStateBytes   = 500 << 10
	mostDiffBytes    = 200 << 10
	mostRequestBytes = 300 << 10

	// requestLifetime keeps a command whose sender was killed from acting on a later day.
	requestLifetime = 2 * time.Minute
)

// Name is that of a fleet's journal.
func Name(fleetName string) string { return "belay.fleet." + fleetName }

// Journal is what the Secret holds.
type Journal struct {
	header
	// State is set by Read.
	State *fleet.State
	// packedState is empty if the state is in a part.
	packedState, packedDiffs []byte
}

type header struct {
	Owner fleet.Owner `json:"owner"`
	// Renewed is the API server's time of the owner's last write.
	Renewed   time.Time `json:"renewed"`
	Requests  []request `json:"requests,omitempty"`
	Inputs    part      `json:"inputs"`
	StatePart part      `json:"state,omitzero"`
	// DiffsOf is the ID of the gate whose diffs are kept.
	DiffsOf string `json:"diffsOf,omitempty"`
}

// request is a command from another machine, which waits for the owner.
type request struct {
	fleet.Command
	SentAt time.Time `json:"sentAt"`
}

// OwnerLives reports whether an execution is moving the fleet, by the API server's clock.
func (j *Journal) OwnerLives(serverNow time.Time) bool {
	phase, _ := j.State.Phase(serverNow)
	endedOnRefusal := j.State.OnlyToDecide && len(j.State.Requests) == 0
	return phase.Moving() && !endedOnRefusal && j.Owner.Engine != "" && serverNow.Sub(j.Renewed) <= journal.Silence
}

func (j *Journal) dropExpiredRequests(serverNow time.Time) {
	j.Requests = slices.DeleteFunc(j.Requests,
		func(r request) bool { return serverNow.Sub(r.SentAt) > requestLifetime })
}

// Diffs are those of a gate, if they are kept.
func (j *Journal) Diffs(gate string) (diffs []release.FleetDiff, areKept bool) {
	areKept = j.DiffsOf == gate && unpack(j.packedDiffs, &diffs) == nil
	return diffs, areKept
}

// UnreadableError means that the journal is there, and is damaged or too new.
type UnreadableError string

func (e UnreadableError) Error() string { return string(e) }

func decode(secret *core.Secret) (*Journal, error) {
	format, err := strconv.Atoi(string(secret.Data["format"]))
	if format > Format {
		return nil, UnreadableError(fmt.Sprintf("the journal %s has format %d, from a newer Belay; "+
			"this one reads up to %d. Upgrade Belay; nothing was changed", secret.Name, format, Format))
	}
	j := &Journal{packedState: secret.Data["state"], packedDiffs: secret.Data["diffs"]}
	if err != nil || json.Unmarshal(secret.Data["journal"], &j.header) != nil {
		return nil, damaged(secret.Namespace, secret.Labels[fleetLabel])
	}
	return j, nil
}

func damaged(namespace, fleetName string) error {
	return UnreadableError(fmt.Sprintf("the journal %s is damaged. Restore it, or remove it with "+
		"`kubectl delete secrets -n %s -l %s=%s` and apply the file again",
		Name(fleetName), namespace, fleetLabel, fleetName))
}

func (j *Journal) encode(fleetName string, secret *core.Secret) error {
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
	meta.SetMetaDataAnnotation(&secret.ObjectMeta, fenceAnnotation, fenceText(j.Owner.Fence))
	return nil
}

func fenceText(fence fleet.Fence) string { return fmt.Sprint(fence.Token, "/", fence.Serial) }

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
