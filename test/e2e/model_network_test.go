package e2e

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/store/journal"
)

// networkTrouble is what happens to one machine's requests on their way to the API server.
type networkTrouble string

const (
	calm networkTrouble = "calm"
	// slow delays each request, and throttled answers every third with 429.
	slow      networkTrouble = "slow"
	throttled networkTrouble = "throttled"
	// noRenewals leaves every write to the journal unanswered.
	noRenewals networkTrouble = "no renewals"
	// These happen once. A stuck write to an object is answered 504 after longer than a lease lasts.
	stuckRenewal     networkTrouble = "a stuck write to the journal"
	stuckWrite       networkTrouble = "a stuck write to an object"
	lostJournalReply networkTrouble = "a lost reply from the journal"
	// lostUploadReply is for one part of a bundle, however often that is sent.
	lostUploadReply networkTrouble = "a lost reply to an upload"
)

// way is one machine's path to the witness. It brings that machine's network trouble, and checks that the machine
// changes no object unless it has renewed its lease in time.
type way struct {
	witness  *witness
	trouble  atomic.Value
	requests atomic.Int32
	// renewedAt is when the machine's latest write to a journal arrived, and lostUpload is the body whose reply is
	// lost.
	renewedAt, lostUpload atomic.Value
}

func (y *way) once(trouble networkTrouble) bool { return y.trouble.CompareAndSwap(trouble, calm) }

func (y *way) serve(w http.ResponseWriter, r *http.Request, cluster http.Handler) {
	isOfObject := isWrite(r) && !strings.Contains(r.URL.Path, "/secrets") && !strings.Contains(r.URL.Path, "/events")
	if renewed, _ := y.renewedAt.Load().(time.Time); isOfObject && time.Since(renewed) > journal.Silence {
		y.witness.note("%s %s was sent with no lease", r.Method, r.URL.Path)
	}

	losesReply := false
	switch trouble := y.trouble.Load(); {
	case trouble == slow:
		<-time.After(150 * time.Millisecond) // this is the fault, and no wait for anything
	case trouble == throttled && y.requests.Add(1)%3 == 0:
		w.Header().Set("Retry-After", "0")
		w.WriteHeader(http.StatusTooManyRequests)
		return
	case isOwnersWrite(r) && (trouble == noRenewals || y.once(stuckRenewal)):
		getsStuck(r)
		return
	case isOfObject && r.Method == http.MethodPatch && y.once(stuckWrite):
		<-time.After(journal.Silence)
		w.WriteHeader(http.StatusGatewayTimeout)
		return
	case isOwnersWrite(r):
		losesReply = y.once(lostJournalReply)
	case r.Method == http.MethodPost && bytes.Contains(peekBody(r), []byte("belay.bundle")):
		body := string(peekBody(r))
		if y.once(lostUploadReply) {
			y.lostUpload.Store(body)
		}
		losesReply = y.lostUpload.Load() == body && y.requests.Add(1)%6 != 0
	}

	if isOwnersWrite(r) {
		y.renewedAt.Store(time.Now())
	}
	if losesReply {
		y.witness.serve(httptest.NewRecorder(), r, cluster)
		hangUp()
	}
	y.witness.serve(w, r, cluster)
}

func isOwnersWrite(r *http.Request) bool {
	return isJournalWrite(r) && r.URL.Query().Get("fieldManager") == "belay"
}
