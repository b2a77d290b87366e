package secrets

import (
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/util/text"
)

// keyWords splits dbPassword, DB_PASSWORD and db-password alike.
var keyWords = regexp.MustCompile(`[A-Z]+[a-z]*|[a-z]+`)

var (
	// credentialWord ends the key of a credential. Some are often run together with the word before, as in PGPASSWORD.
	credentialWord = regexp.MustCompile(
		`^(.*(password|passwd|passphrase|secret|token|apikey)|(require|store|key|db|bind)?(pass|pwd|pw)|pin|salt|dsn|` +
			`credentials?|passwords|(master)?auth|authorization)$`)
	// keyKinds come before "key" in the key of a credential. Most other keys are those of a map.
	keyKinds = []string{
		"api", "access", "secret", "private", "encryption", "signing", "license", "licence", "master", "account", "app",
		"auth", "client", "session", "shared",
	}
	// namesASecret comes before "secret" in the key of a Secret's name.
	namesASecret = []string{"pull", "tls", "cert", "ca", "env", "from", "use", "create"}
)

// namesCredential reports whether a key says that its value is a credential, and not where to find one.
func namesCredential(key string) bool {
	words := keyWords.FindAllString(key, -1)
	if len(words) == 0 || strings.Contains(strings.ToLower(key), "existing") {
		return false
	}
	last, before := strings.ToLower(words[len(words)-1]), ""
	if len(words) > 1 {
		before = strings.ToLower(words[len(words)-2])
	}
	switch last {
	case "key":
		return slices.Contains(keyKinds, before)
	case "secret":
		return !slices.Contains(namesASecret, before)
	default:
		return credentialWord.MatchString(last)
	}
}

// placeholder matches what stands under a credential's key and is none: a switch, a variable, a template or the name of
// another key.
var placeholder = regexp.MustCompile(
	`^(?i:true|false|yes|off|none|null|nil|basic|bearer|token|secret|password)$|^\$([({]|[A-Z_]+$)|^\{\{|^\*+$`)

// credential is the value as a text to mask however short it is, or nothing if it is a placeholder.
func credential(value string) []string {
	if value = strings.TrimSpace(value); placeholder.MatchString(value) {
		return nil
	}
	return []string{text.Credential(value)}
}

// hintsAtCredential matches a word that often, but not always, stands in the path to a credential, as in STRIPE_KEY,
// DB_PASSWORD_PROD or secrets.stripe.
var hintsAtCredential = regexp.MustCompile(`^(.*(password|passwd|secret|token|credential)|.*key|pass)s?$`)

// mayNameCredential reports whether a value that looksGenerated is a credential under these keys. The key "key" alone
// is that of a selector or a toleration.
func mayNameCredential(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool {
		return key != "key" && slices.ContainsFunc(keyWords.FindAllString(key, -1), func(word string) bool {
			return hintsAtCredential.MatchString(strings.ToLower(word))
		})
	})
}

// nameLike matches the name of an object, a host, a file, a label or a variable.
var nameLike = regexp.MustCompile(`^[a-z0-9]+([-./:][a-z0-9]+)+$|^[a-z]+(_[a-z]+)+$|^[A-Z]+(_[A-Z0-9]+)+$|^[./]|://`)

// looksGenerated reports whether a value is no word, name or sentence.
func looksGenerated(value string) bool {
	const shortest = 8
	return len(value) >= shortest && !strings.ContainsAny(value, " \n") && !ordinary.MatchString(value) &&
		!nameLike.MatchString(value) && !placeholder.MatchString(value) && !namesCredential(value)
}
