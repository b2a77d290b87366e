//go:build linux

package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"time"
)

// console loads the overview of many releases: the first time after a console's start, and again.
func (b *bench) console([]string) {
	b.manyReleases()
	var first, again samples
	for range *rounds {
		b.rest()
		server := exec.Command(b.belay, "console", "--no-browser", "--kubeconfig", b.far)
		printed := bufio.NewReader(must(server.StdoutPipe()))
		check(server.Start())
		address, token, _ := strings.Cut(strings.TrimSpace(must(printed.ReadString('\n'))), "?token=")
		first = append(first, loadOverview(address, token))
		for range 3 {
			time.Sleep(5 * time.Second) // as an open page does
			again = append(again, loadOverview(address, token))
		}
		check(server.Process.Kill())
		_ = server.Wait() // it was killed
	}
	fmt.Printf("the overview, first, s: %s\nthe overview, again, s: %s\n", first, again)
}

func loadOverview(address, token string) (seconds float64) {
	request := must(http.NewRequestWithContext(ctx, http.MethodGet, address, nil))
	request.Header.Set("Authorization", "Bearer "+token)
	began := time.Now()
	answer, err := http.DefaultClient.Do(request)
	check(err)
	defer answer.Body.Close()
	page := string(must(io.ReadAll(answer.Body)))
	if !strings.Contains(page, fmt.Sprint(" of ", auditedReleases+1, ".")) {
		panic("the overview does not have all releases: " + page)
	}
	return time.Since(began).Seconds()
}
