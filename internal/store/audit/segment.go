// Package audit keeps the audit trail. Each release has its own, in Secrets of its namespace that belong to no
// revision, so it needs no right beyond Helm's and outlives an uninstall.
//
// A Secret holds one segment. Entries are added to a segment until it is full, and the next one then begins. Adding an
// entry twice does no harm, since readers drop duplicates by their IDs.
package audit

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/release"
)

// Format is the version of the stored form.
const Format = 1

// Owner is the value of a segment's owner label.
const Owner = "belay-audit"

const (
	secretType = "belay.dev/audit"
	// These two have the times of a segment's first and last entries, in seconds, so that a list can choose by them.
	oldestLabel = "oldest"
	newestLabel = "newest"
	fullLabel   = "full"

	// fullAt is a size before compression. With one more entry, that is still far below a Secret's limit of 1 MiB.
	fullAt = 512 << 10
)

// segment is one Secret's entries.
type segment struct {
	secret  *core.Secret
	entries []release.AuditEntry
}

func newSegment(name string) segment {
	// A generated name would be cut to 63 characters.
	return segment{secret: &core.Secret{Type: secretType, ObjectMeta: meta.ObjectMeta{
		Name:   "belay.audit." + name + "." + strings.ToLower(rand.Text()[:8]),
		Labels: map[string]string{"owner": Owner, "name": name},
	}}}
}

// Is reports whether a Secret is a segment.
func Is(secret meta.ObjectMeta) bool { return secret.Labels["owner"] == Owner }

// Decode reads the entries in a segment.
func Decode(secret *core.Secret) (entries []release.AuditEntry, _ error) {
	where := fmt.Sprintf("the Secret %s in the namespace %s", secret.Name, secret.Namespace)
	if format, _ := strconv.Atoi(string(secret.Data["format"])); format > Format {
		return nil, trouble.Bad("%s has audit entries of format %d, from a newer Belay; upgrade Belay", where, format)
	}
	reader, err := gzip.NewReader(bytes.NewReader(secret.Data["entries"]))
	var plain []byte
	if err == nil {
		plain, err = io.ReadAll(io.LimitReader(reader, 2*fullAt))
	}
	if err == nil {
		err = json.Unmarshal(plain, &entries)
	}
	if err != nil {
		return nil, trouble.Bad("%s is damaged, so its audit entries cannot be read; restore it from a backup", where)
	}
	for i := range entries { // a segment speaks for no other release
		entries[i].Namespace, entries[i].Release = secret.Namespace, secret.Labels["name"]
	}
	return entries, nil
}

func sizeOf[T any](value T) int {
	data, _ := json.Marshal(value) // entries hold only plain data
	return len(data) + 1
}

// fill takes entries until the segment is full, and returns the others.
func (s *segment) fill(entries []release.AuditEntry) (rest []release.AuditEntry) {
	size := sizeOf(s.entries)
	for ; len(entries) > 0 && size < fullAt; entries = entries[1:] {
		s.entries = append(s.entries, entries[0])
		size += sizeOf(entries[0])
	}
	s.secret.Labels[fullLabel] = strconv.FormatBool(size >= fullAt)
	return entries
}

// encode is for a segment that has entries.
func (s *segment) encode() error {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(writer).Encode(s.entries), writer.Close()); err != nil {
		return err
	}
	byTime := func(a, b release.AuditEntry) int { return a.At.Compare(b.At) }
	s.secret.Labels[oldestLabel] = strconv.FormatInt(max(slices.MinFunc(s.entries, byTime).At.Unix(), 0), 10)
	s.secret.Labels[newestLabel] = strconv.FormatInt(max(slices.MaxFunc(s.entries, byTime).At.Unix(), 0), 10)
	s.secret.Data = map[string][]byte{"format": []byte(strconv.Itoa(Format)), "entries": packed.Bytes()}
	return nil
}
