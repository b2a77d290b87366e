package text

import (
	"bytes"
	"encoding/csv"
	"io"
	"math"
	"regexp"
)

// formula finds where a spreadsheet would begin one: at the start of a cell, and after a semicolon, at which it splits
// a line in many countries, whatever the quotes say.
var formula = regexp.MustCompile(`(^|;)([\s\pZ"]*[-+=@＋－＝＠])`)

// WriteCSV writes each cell as one line, with an apostrophe before anything that a spreadsheet could take for a
// formula. w gets all in one write.
func WriteCSV(w io.Writer, records [][]string) error {
	var all bytes.Buffer
	writer := csv.NewWriter(&all)
	for _, record := range records {
		cells := make([]string, len(record))
		for i, cell := range record {
			cells[i] = formula.ReplaceAllString(Line(cell, math.MaxInt), "$1'$2")
		}
		if err := writer.Write(cells); err != nil {
			return err
		}
	}
	writer.Flush()
	_, err := all.WriteTo(w)
	return err
}
