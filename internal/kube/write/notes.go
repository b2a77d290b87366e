package write

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/belay/belay/internal/util/text"
)

// Note is something that people should know about one object. Its text is not masked yet.
type Note struct {
	Object string `json:"object"`
	Text   string `json:"text"`
}

// Notes collects notes from many goroutines. A nil *Notes forgets them.
type Notes struct {
	mu  sync.Mutex
	all map[Note]bool
}

// Add takes a note, once however often it comes.
func (n *Notes) Add(object, format string, args ...any) {
	if n == nil {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.all == nil {
		n.all = map[Note]bool{}
	}
	n.all[Note{Object: object, Text: fmt.Sprintf(format, args...)}] = true
}

// Without lists the notes that are not among the known ones.
func (n *Notes) Without(known []Note) []Note {
	n.mu.Lock()
	defer n.mu.Unlock()
	news := maps.Clone(n.all)
	for _, note := range known {
		delete(news, note)
	}
	byText := func(a, b Note) int { return cmp.Or(cmp.Compare(a.Text, b.Text), cmp.Compare(a.Object, b.Object)) }
	return slices.SortedFunc(maps.Keys(news), byText)
}

// Lines words notes for people, with one line for all the objects of which the same is said.
func Lines(notes []Note) []string {
	const mostObjects = 8
	objects := map[string][]string{}
	for _, note := range notes {
		objects[note.Text] = append(objects[note.Text], note.Object)
	}
	var lines []string
	for _, said := range slices.Sorted(maps.Keys(objects)) {
		lines = append(lines, text.List(objects[said], mostObjects)+": "+said)
	}
	return lines
}
