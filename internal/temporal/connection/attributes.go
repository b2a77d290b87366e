package connection

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/retry"
)

// EnsureAttributes registers Belay's search attributes, without which a run would hang, and waits until Temporal's
// caches know of them.
func (c *Conn) EnsureAttributes(ctx context.Context) error {
	missing, err := c.missingAttributes(ctx)
	if len(missing) == 0 || err != nil {
		return err
	}
	request := &operatorservice.AddSearchAttributesRequest{
		Namespace:        c.Namespace,
		SearchAttributes: map[string]enums.IndexedValueType{},
	}
	for _, name := range missing {
		request.SearchAttributes[name] = enums.INDEXED_VALUE_TYPE_KEYWORD
	}
	if _, err := c.OperatorService().AddSearchAttributes(ctx, request); err != nil {
		return fmt.Errorf("search attributes are missing, and adding them failed: %w. Add them with: "+
			"temporal operator search-attribute create --namespace %[2]s --name %[3]s --type Keyword; "+
			"or on Temporal Cloud with: tcld namespace search-attributes add --namespace %[2]s "+
			"--search-attribute %[4]s=Keyword", err, c.Namespace,
			strings.Join(missing, " --type Keyword --name "), strings.Join(missing, "=Keyword --search-attribute "))
	}
	allKnown := func(ctx context.Context) (bool, error) {
		missing, err := c.missingAttributes(ctx)
		return len(missing) == 0 && err == nil, nil
	}
	if err := wait.PollUntilContextTimeout(ctx, pollInterval, 2*time.Minute, true, allKnown); err != nil {
		return fmt.Errorf("the search attributes %s were added, and Temporal still does not know them; "+
			"check its visibility store", strings.Join(missing, ", "))
	}
	return nil
}

// missingAttributes asks by query, which needs fewer rights than the operator API. Temporal Cloud does not offer that.
func (c *Conn) missingAttributes(ctx context.Context) (missing []string, _ error) {
	patience := wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 1, Steps: 7}
	mayPass := func(err error) bool {
		_, isThrottled := errors.AsType[*serviceerror.ResourceExhausted](err)
		// Dial has found the namespace, but a new one takes some seconds to reach Temporal's caches.
		_, isNew := errors.AsType[*serviceerror.NamespaceNotFound](err)
		return (isThrottled || isNew) && ctx.Err() == nil
	}
	for _, name := range run.Attributes() {
		err := retry.OnError(patience, mayPass, func() error {
			_, err := c.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{Query: name + ` = ""`})
			return err
		})
		if _, isUnknown := errors.AsType[*serviceerror.InvalidArgument](err); isUnknown {
			missing = append(missing, name)
		} else if err != nil {
			return nil, fmt.Errorf("asking Temporal whether it has the search attribute %s: %w", name, err)
		}
	}
	return missing, nil
}
