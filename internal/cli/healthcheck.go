package cli

import (
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"
)

// healthcheck is for Docker, which runs its checks inside the container. The image has no other program.
func healthcheck() *cobra.Command {
	return &cobra.Command{
		Use:   "healthcheck URL",
		Short: "Exit with 0 if the URL answers with status 200, as a container's health check does",
		Args:  argsBetween(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			request, err := http.NewRequestWithContext(command.Context(), http.MethodGet, args[0], nil)
			if err != nil {
				return err
			}
			noRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
			response, err := (&http.Client{Timeout: 5 * time.Second, CheckRedirect: noRedirect}).Do(request)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			if response.StatusCode != http.StatusOK {
				return fmt.Errorf("%s answered with status %d", request.URL.Redacted(), response.StatusCode)
			}
			return nil
		},
	}
}
