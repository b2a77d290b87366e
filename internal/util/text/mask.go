package text

import (
	"cmp"
	"encoding/base64"
	"maps"
	"slices"
	"strconv"
	"strings"
)

const (
	// Masked stands in for a secret.
	Masked = "***"
	// shortestSecret keeps values such as "true" or "admin" from blanking ordinary words.
	shortestSecret = 6
)

// Mask hides a set of secrets in any text. The zero Mask hides nothing.
type Mask struct{ replacer *strings.Replacer }

// NewMask hides each secret as it is, in base64, in quotes, and line by line.
func NewMask(secrets ...string) Mask {
	forms := map[string]bool{}
	for _, secret := range secrets {
		if len(secret) < shortestSecret {
			continue
		}
		quoted := strconv.Quote(secret)
		forms[secret], forms[quoted[1:len(quoted)-1]] = true, true
		forms[base64.StdEncoding.EncodeToString([]byte(secret))] = true
		for _, form := range embeddedBase64(secret) {
			forms[form] = true
		}
		for line := range strings.Lines(secret) {
			if line = strings.TrimSpace(line); len(line) >= shortestSecret {
				forms[line] = true
			}
		}
	}
	// The replacer tries its patterns in order, so a longer secret must come before its prefix.
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }
	var pairs []string
	for _, form := range slices.SortedFunc(maps.Keys(forms), longestFirst) {
		pairs = append(pairs, form, Masked)
	}
	return Mask{strings.NewReplacer(pairs...)}
}

// embeddedBase64 is how the secret looks inside a longer encoded text, such as a basic-auth header, at each of the three alignments.
func embeddedBase64(secret string) []string {
	var forms []string
	for lead := range 3 {
		padded := append(make([]byte, lead), secret...)
		encoded := base64.RawStdEncoding.EncodeToString(padded)
		forms = append(forms, encoded[(lead*8+5)/6:len(padded)*8/6])
	}
	return forms
}

// Apply cleans s and hides the secrets. Cap text only afterwards, or a cut could leave half a secret.
func (m Mask) Apply(s string) string {
	if m.replacer == nil {
		return Clean(s)
	}
	// Cleaning can both break a binary secret up and join one that colour codes had split.
	return m.replacer.Replace(Clean(m.replacer.Replace(s)))
}

// Line is s masked, as one line of at most limit bytes.
func (m Mask) Line(s string, limit int) string { return Line(m.Apply(s), limit) }
