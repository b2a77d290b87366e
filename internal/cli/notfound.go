package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/starter"
)

// hintTimeout keeps the search of a large cluster from delaying an error for long.
const hintTimeout = 3 * time.Second

// withNamespaceHint adds the namespaces that do have a release to the error that says that it was not found.
func withNamespaceHint(ctx context.Context, client *starter.Client, err error) error {
	missing, isMissing := errors.AsType[*starter.NotFoundError](err)
	if !isMissing {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, hintTimeout)
	defer cancel()
	others, searchErr := client.NamespacesOf(ctx, missing.Release)
	others = slices.DeleteFunc(others, func(namespace string) bool { return namespace == missing.Namespace })
	switch {
	case searchErr != nil:
		logs.Dropped(ctx, "looking for the release in other namespaces", searchErr)
		return fmt.Errorf("%w\nIf it is in another namespace, add -n NAMESPACE", err)
	case len(others) == 0:
		return err
	case len(others) == 1:
		return fmt.Errorf("%w\nThe namespace %s has a release of that name; to use it, add -n %[2]s", err, others[0])
	default:
		return fmt.Errorf("%w\nThe namespaces %s have a release of that name; choose one with -n",
			err, text.List(others, 5))
	}
}
