// Package retry repeats a call that has failed in a way that may pass.
package retry

import (
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
)

// OnError is client-go's, but it always returns the last try's error. For a try that times out or is cancelled,
// client-go returns the error of the try before, which hides that a write may have landed.
func OnError(backoff wait.Backoff, mayPass func(error) bool, try func() error) error {
	var last error
	_ = retry.OnError(backoff, mayPass, func() error {
		last = try()
		return last
	})
	return last
}
