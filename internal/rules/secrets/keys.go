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
