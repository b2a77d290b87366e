package journal

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/belay/belay/internal/util/text"
)

// AwaitDelivery notes that the webhook is about to be told of some news.
func (j *Journal) AwaitDelivery(news string) {
	if j.Undelivered == nil {
		j.Undelivered = map[string]string{}
	}
	j.Undelivered[news] = notTried
}

const notTried = "it has not answered yet"

// IsUntried reports whether the webhook awaits some news, and no try at telling it has ended.
func (j *Journal) IsUntried(news string) bool { return j.Undelivered[news] == notTried }

// NoteDelivery records how a try at telling the webhook has ended. failure is nil if it has been told.
func (s *Store) NoteDelivery(ctx context.Context, news string, failure error) error {
	return s.note(ctx, func(j *Journal) {
		delete(j.Undelivered, news)
		if failure != nil {
			j.AwaitDelivery(news)
			j.Undelivered[news] = text.Line(failure.Error(), 200)
		}
	})
}

// UndeliveredWarning words a notification that has not arrived.
func UndeliveredWarning(news, why string) string {
	return fmt.Sprintf("the notification of %s has not been delivered to the webhook: %s", news, why)
}

func (j *Journal) undeliveredWarnings() (warnings []string) {
	for _, news := range slices.Sorted(maps.Keys(j.Undelivered)) {
		warnings = append(warnings, UndeliveredWarning(news, j.Undelivered[news]))
	}
	return warnings
}
