package record

import (
	"context"
	"strconv"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	inputAnnotation      = "belay.dev/resource-input"
	declinedAnnotation   = "belay.dev/declined-input"
	controlledAnnotation = "belay.dev/controlled"
)

// Origin ties a revision to a BelayRelease. It is in the metadata of the journal of each run that the resource starts,
// and of a record that the resource has adopted. The zero Origin stands for none.
type Origin struct {
	// Input is the digest of the chart and the values.
	Input string
	// Declined is that of a newer input, if a person was asked about it and has ended the run instead.
	Declined string
	// IsControlled is set if Belay's controller has acted for the resource.
	IsControlled bool
}

// Covers reports whether the revision has had the input, or has been offered it.
func (o Origin) Covers(input string) bool { return o.Input == input || o.Declined == input }

// OriginOf reads the metadata of a record or a journal.
func OriginOf(secret meta.ObjectMeta) Origin {
	return Origin{
		Input:        secret.Annotations[inputAnnotation],
		Declined:     secret.Annotations[declinedAnnotation],
		IsControlled: secret.Annotations[controlledAnnotation] == "true",
	}
}

// WriteTo changes nothing for the zero Origin.
func (o Origin) WriteTo(secret *meta.ObjectMeta) {
	if o.Input != "" {
		meta.SetMetaDataAnnotation(secret, inputAnnotation, o.Input)
		meta.SetMetaDataAnnotation(secret, controlledAnnotation, strconv.FormatBool(o.IsControlled))
	}
	if o.Declined != "" {
		meta.SetMetaDataAnnotation(secret, declinedAnnotation, o.Declined)
	}
}

// Adopt gives a record an origin, provided that the record has not changed since it was read. Its content stays as it
// is, byte for byte.
func (s Store) Adopt(ctx context.Context, draft Draft, origin Origin) error {
	origin.WriteTo(&draft.secret.ObjectMeta)
	_, err := s.Cluster.Secrets(s.Namespace).Update(ctx, draft.secret, meta.UpdateOptions{})
	return err
}
