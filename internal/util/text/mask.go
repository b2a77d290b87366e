package text

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// Masked stands in for a secret.
	Masked = "***"
	// shortestSecret keeps values such as "true" or "admin" from blanking ordinary words.
	shortestSecret = 6
	// shortestCredential is the same for a value that is known to be a credential.
	shortestCredential = 3
	// credentialMark begins a short credential in a list of secrets. No other secret that is masked has it.
	credentialMark = "\x00credential "
)

// Credential is a password or the like, as NewMask takes it. Unlike other secrets, it is masked even if it is short,
// wherever it stands as a word of its own.
func Credential(value string) string {
	if len(value) < shortestCredential || len(value) >= shortestSecret {
		return value
	}
	return credentialMark + value
}

// SecretItself undoes Credential.
func SecretItself(secret string) string { return strings.TrimPrefix(secret, credentialMark) }

// Mask hides a set of secrets in any text. Any Mask, even the zero one, hides the password of a URL.
type Mask struct {
	secrets  []string
	replacer *strings.Replacer
	words    []string
	// unknown matches a text that may have secrets which the mask does not know. Its first group is kept.
	unknown *regexp.Regexp
}

// Hiding is the mask that also hides whatever the pattern matches, but for its first group.
func (m Mask) Hiding(pattern *regexp.Regexp) Mask {
	m.unknown = pattern
	return m
}

// With is the mask that hides further secrets too.
func (m Mask) With(secrets ...string) Mask {
	if len(secrets) == 0 {
		return m
	}
	return NewMask(slices.Concat(m.secrets, secrets)...).Hiding(m.unknown)
}

// NewMask hides each secret as it is, in base64, in quotes, in a URL, and line by line.
func NewMask(secrets ...string) Mask {
	forms := map[string]bool{}
	var words []string
	for _, secret := range secrets {
		if short, isShort := strings.CutPrefix(secret, credentialMark); isShort {
			words = append(words, short, base64.StdEncoding.EncodeToString([]byte(short)))
			continue
		}
		for _, form := range formsOf(secret) {
			forms[form] = true
		}
	}
	// The replacer tries its patterns in order, so a longer secret must come before its prefix.
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }
	var pairs []string
	for _, form := range slices.SortedFunc(maps.Keys(forms), longestFirst) {
		pairs = append(pairs, form, Masked)
	}
	return Mask{secrets: secrets, replacer: strings.NewReplacer(pairs...), words: words}
}

// formsOf lists the ways in which a secret may show in a text. A short one has none.
func formsOf(secret string) []string {
	if len(secret) < shortestSecret {
		return nil
	}
	quoted := strconv.Quote(secret)
	escaped := quoted[1 : len(quoted)-1]
	inJSON, _ := json.Marshal(secret) // a string always encodes
	forms := []string{
		secret,
		escaped,
		string(inJSON[1 : len(inJSON)-1]),
		url.QueryEscape(secret),
		strings.ReplaceAll(secret, "'", "''"),
	}
	forms = append(forms, base64.StdEncoding.EncodeToString([]byte(secret)))
	forms = append(forms, embeddedBase64(secret)...)
	for line := range strings.Lines(secret) {
		if trimmed := strings.TrimSpace(line); len(trimmed) >= shortestSecret {
			forms = append(forms, trimmed)
		}
	}
	return forms
}

// embeddedBase64 is how the secret looks inside a longer encoded text, such as a basic-auth header, at each of the
// three alignments.
func embeddedBase64(secret string) []string {
	var forms []string
	for lead := range 3 {
		padded := append(make([]byte, lead), secret...)
		encoded := base64.RawStdEncoding.EncodeToString(padded)
		// A character holds six bits. Only those whose bits all come from the secret are the same in any text.
		start := (lead*8 + 5) / 6
		end := len(padded) * 8 / 6
		forms = append(forms, encoded[start:end])
	}
	return forms
}

// Apply cleans s and hides the secrets. Cap text only afterwards, or a cut could leave half a secret.
func (m Mask) Apply(s string) string {
	if m.unknown != nil {
		s = m.unknown.ReplaceAllString(s, "${1}"+Masked)
	}
	if m.replacer == nil {
		return withoutURLPasswords(Clean(s))
	}
	// Cleaning can both break a binary secret up and join one that colour codes had split.
	s = m.replacer.Replace(Clean(m.replacer.Replace(s)))
	for _, word := range m.words {
		s = withoutWord(s, word)
	}
	return withoutURLPasswords(s)
}

// withoutWord masks a word wherever no letter or digit touches it.
func withoutWord(s, word string) string {
	isOfAWord := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	pieces := strings.Split(s, word)
	var masked strings.Builder
	for i, piece := range pieces[:len(pieces)-1] {
		before, _ := utf8.DecodeLastRuneInString(piece)
		after, _ := utf8.DecodeRuneInString(pieces[i+1])
		masked.WriteString(piece)
		if isOfAWord(before) || isOfAWord(after) {
			masked.WriteString(word)
		} else {
			masked.WriteString(Masked)
		}
	}
	return masked.String() + pieces[len(pieces)-1]
}

// urlPassword finds what comes before the password of a URL, and the password. People leave a / or an @ in one
// unescaped. Digits and a slash are a port and a path.
var urlPassword = regexp.MustCompile(`(://[^\s/:@"'\[]*:)(\d+|\d*[^\d\s/"',][^\s"']*?)@((?:[^\s@"',]*)(?:[\s"',]|$))`)

func withoutURLPasswords(s string) string {
	if !strings.Contains(s, "://") {
		return s
	}
	return urlPassword.ReplaceAllString(s, "${1}"+Masked+"@${3}")
}

// WithURLPasswords adds to some secrets the passwords of the URLs among them, which a program may show alone.
func WithURLPasswords(secrets []string) []string {
	all := slices.Clone(secrets)
	for _, secret := range secrets {
		for _, found := range urlPassword.FindAllStringSubmatch(secret, -1) {
			all = append(all, found[2])
			if decoded, err := url.PathUnescape(found[2]); err == nil {
				all = append(all, decoded)
			}
		}
	}
	return all
}

// Line is s masked, as one line of at most limit bytes.
func (m Mask) Line(s string, limit int) string { return Line(m.Apply(s), limit) }
