// Command statuses judges the labelled custom resources of a file, and prints the results against the labels.
//
// The file has a JSON object on each line, with the keys "file" (any name), "label" and "object". Any label but
// "Healthy" counts as unhealthy. Objects with no status are counted apart, since their result depends on their CRD.
package main

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"log"
	"os"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/belay/belay/internal/rules/health"
	"github.com/belay/belay/internal/rules/manifest"
)

type sample struct {
	File   string         `json:"file"`
	Label  string         `json:"label"`
	Object map[string]any `json:"object"`
}

// tally counts the results on the samples of one sort.
type tally struct{ ready, unchecked, held int }

func (t tally) all() int { return t.ready + t.unchecked + t.held }

func (t tally) share(n int) string {
	return fmt.Sprintf("%d (%.1f%%)", n, 100*float64(n)/float64(max(1, t.all())))
}

func main() {
	generalOnly := flag.Bool("general", false, "turn the shipped rules off")
	flag.Parse()
	data, err := os.ReadFile(flag.Arg(0))
	if err != nil {
		log.Fatalf("name a file of samples: %v", err)
	}
	rules := health.With()
	if *generalOnly {
		rules = nil
	}
	var healthy, unhealthy tally
	withoutStatus := 0
	for line := range bytes.Lines(bytes.TrimSpace(data)) {
		var s sample
		if err := json.Unmarshal(line, &s); err != nil {
			log.Fatalf("%.60s…: %v", line, err)
		}
		o := manifest.Wrap(s.Object)
		switch {
		case !health.HasStatus(o):
			withoutStatus++
		case s.Label == "Healthy":
			healthy.add(s, rules.Read(o))
		default:
			unhealthy.add(s, rules.Read(o))
		}
	}
	fmt.Printf("\nOf %d unhealthy, %s pass, and %s of all pass without being named as unchecked.\n",
		unhealthy.all(), unhealthy.share(unhealthy.ready+unhealthy.unchecked), unhealthy.share(unhealthy.ready))
	fmt.Printf("Of %d healthy, %s hold, and %s are unchecked.\n",
		healthy.all(), healthy.share(healthy.held), healthy.share(healthy.unchecked))
	fmt.Printf("%d have no status.\n", withoutStatus)
}

// add counts a result, and prints it if it disagrees with the label.
func (t *tally) add(s sample, reading health.Reading) {
	var result string
	switch {
	case reading.Holds():
		t.held++
		result = "holds"
	case reading.State == health.Ready:
		t.ready++
		result = "ready"
	default:
		t.unchecked++
		result = "unchecked"
	}
	if reading.Holds() == (s.Label == "Healthy") || reading.State == health.BadRule {
		fmt.Printf("%-11s %-9s %s  %.150s\n", s.Label, result, cmp.Or(s.File, "-"), reading.Message)
	}
}
