package remind

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/policy"
)

// Ledger is the ConfigMap that says when each reminder was last sent. It has only those of waits that are not over.
type Ledger struct {
	Cluster         *kube.Cluster
	Namespace, Name string
}

// mark is one reminder's. The zero mark stands for none.
type mark struct {
	At time.Time `json:"at"`
	// Failures counts the sendings in a row that have failed, and IsToRetry is set if the last was one of them.
	Failures  int  `json:"failures,omitempty"`
	IsToRetry bool `json:"retry,omitempty"`
}

func (m mark) isDue(rules policy.Reminders, waitsSince, now time.Time) bool {
	return rules.IsDue(waitsSince, m.At, now) || m.IsToRetry && now.Sub(m.At) >= retryAfter
}

func (m mark) sentAt(now time.Time) mark { return mark{At: now, Failures: m.Failures} }

// after takes the result of sending it.
func (m mark) after(failure error) mark {
	if failure == nil {
		return mark{At: m.At}
	}
	return mark{At: m.At, Failures: m.Failures + 1, IsToRetry: m.Failures+1 < mostFailures}
}

// page is the ledger as it was last read or written.
type page struct {
	Ledger
	stored *core.ConfigMap
	marks  map[string]mark
}

func (l Ledger) read(ctx context.Context) (*page, error) {
	p := &page{Ledger: l, marks: map[string]mark{}}
	stored, err := l.Cluster.Typed.CoreV1().ConfigMaps(l.Namespace).Get(ctx, l.Name, meta.GetOptions{})
	if apierrors.IsNotFound(err) {
		p.stored = &core.ConfigMap{ObjectMeta: meta.ObjectMeta{Name: l.Name}}
		return p, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading which reminders have been sent: %w", err)
	}
	p.stored = stored
	for key, value := range stored.Data {
		var m mark
		if json.Unmarshal([]byte(value), &m) == nil { // one that is damaged costs one more reminder
			p.marks[key] = m
		}
	}
	return p, nil
}

// write sends no request if nothing has changed. It fails if someone else has written the ledger meanwhile.
func (p *page) write(ctx context.Context) error {
	data := map[string]string{}
	for key, m := range p.marks {
		value, _ := json.Marshal(m) // it holds only plain data
		data[key] = string(value)
	}
	if maps.Equal(data, p.stored.Data) {
		return nil
	}
	p.stored.Data = data
	var err error
	if configMaps := p.Cluster.Typed.CoreV1().ConfigMaps(p.Namespace); p.stored.UID == "" {
		p.stored, err = configMaps.Create(ctx, p.stored, meta.CreateOptions{})
	} else {
		p.stored, err = configMaps.Update(ctx, p.stored, meta.UpdateOptions{})
	}
	if err != nil {
		return fmt.Errorf("noting which reminders are sent: %w", err)
	}
	return nil
}
