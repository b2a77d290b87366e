package secrets

import (
	"encoding/base64"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// A Secret's value is often a whole file, in one of many formats, and a program shows one setting of it. No parser
// knows all those formats, so these patterns look for what they have in common.
var (
	// setting is a key with its value: in an env, INI, properties, TOML, YAML or JSON file, a query, a connection
	// string, an XML attribute or a flag.
	setting = regexp.MustCompile(`([\w.-]+)["']?[ \t]*(?:=>?|:)[ \t]*("(?:[^"\\\n]|\\.)*"|'[^'\n]*'|[^\s"',;&{}\[\]]+)`)
	// wholeLine is a line that has one setting, whose value may have any character. A space can stand for the sign, as
	// in redis.conf.
	wholeLine = regexp.MustCompile(`(?m)^[ \t]*(?:export +|- +)?([\w.-]+)(?:[ \t]*[=:][ \t]*|[ \t]+)(\S.*?)[ \t\r]*$`)
	element   = regexp.MustCompile(`<([\w.-]+)[^<>]*>(?:<!\[CDATA\[)?([^<>\n]+?)(?:\]\]>)?</`)
	// upToEnd is a setting whose value goes on to a semicolon or a comment.
	upToEnd = regexp.MustCompile(`(?m)([\w.-]+)[ \t]*[=:][ \t]*([^\s;][^;\r\n]*?)[ \t\r]*(?:;|[ \t]#|$)`)
	// quotedPair is as in PHP's define, or a list's first entry after its key.
	quotedPair = regexp.MustCompile(`["']([\w.-]+)["'][ \t]*(?:,|:\s*\[)\s*("[^"\n]*"|'[^'\n]*')`)
	// logins are user:password@ and user/password@, as in a database's address that is no URL.
	logins = []*regexp.Regexp{
		regexp.MustCompile(`(?:^|[\s"'=])[\w.-]+:([^\s/"'][^\s"']*)@[\w(/[]`),
		regexp.MustCompile(`\w/([^\s/"':@]+)@[\w(/]`),
	}
	// quoted is a text in quotes, and then the sign that makes a key of it, if there is one.
	quoted = regexp.MustCompile(`(?:"([^"\n]*)"|'([^'\n]*)')[ \t]*([=:]?)`)
	// namedValue is a pair of a name and a value, as in an XML property or a list of variables.
	namedValue = regexp.MustCompile(`\b(?:name|key)["']?[ \t]*[=:][ \t]*["']?([\w.-]+)["']?[\s,]+` +
		`["']?value["']?[ \t]*[=:][ \t]*("(?:[^"\\\n]|\\.)*"|'[^'\n]*'|[^\s"',}]+)`)
	// spacedPassword is as in .netrc and in SQL.
	spacedPassword = regexp.MustCompile(`(?i)\b(password)[ \t]+('[^'\n]*'|\S+)`)
	// field is a piece between separators, for a format that has no keys, such as .pgpass.
	field = regexp.MustCompile(`[^\s"'<>{}\[\](),;:=&@]{8,}`)
	// ordinary is a word, a number, a duration or a version. To mask one of those would blank it in every log and diff.
	ordinary = regexp.MustCompile(`^([A-Z]?[a-z]+|[A-Z]+|[\d.]+[a-zA-Z]{0,2}|v?\d+(\.\d+)+([-+][\w.-]+)?)$`)
	letter   = regexp.MustCompile(`\pL`)
)

// largestFile bounds what is taken apart piece by piece. In a larger file, only the credentials are looked for.
const largestFile = 64 << 10

// eachSetting visits whatever looks like a key with its value.
func eachSetting(file string, patterns []*regexp.Regexp, visit func(key, value string)) {
	for _, pattern := range patterns {
		for _, match := range pattern.FindAllStringSubmatch(file, -1) {
			visit(match[1], unquoted(match[2]))
		}
	}
}

func unquoted(value string) string {
	var escaped string
	if json.Unmarshal([]byte(value), &escaped) == nil && escaped != "" {
		return escaped
	}
	return strings.Trim(value, `"'`)
}

// credentialsInFile lists those in a file that is not secret as a whole, such as a ConfigMap's. Such a file may be a
// script or prose, so a value counts only if it is one piece, and no short word.
func credentialsInFile(file string) (found []string) {
	const longWord = 10
	if !strings.ContainsAny(file, "=:< ") || len(file) > largestFile {
		return nil
	}
	eachSetting(file, []*regexp.Regexp{setting, element, namedValue, wholeLine}, func(key, value string) {
		isWord := ordinary.MatchString(value) && len(value) < longWord
		if namesCredential(key) && !isWord && !strings.HasPrefix(value, "/") && !strings.Contains(value, " ") {
			found = append(found, credential(value)...)
		}
	})
	return found
}

// inSecretFile lists the parts of a Secret's value that are secret by themselves: each credential, and each other value
// that is no ordinary word.
func inSecretFile(file string) (found []string) {
	if !utf8.ValidString(file) || strings.HasPrefix(file, "-----BEGIN") { // a key is masked line by line
		return nil
	}
	isSmall := len(file) <= largestFile
	patterns := []*regexp.Regexp{setting, wholeLine, upToEnd, element, namedValue, quotedPair, spacedPassword}
	eachSetting(file, patterns, func(key, value string) {
		switch {
		case namesCredential(key):
			found = slices.Concat(found, credential(value), inBasicAuth(value))
		case isSmall && !ordinary.MatchString(value) && !strings.ContainsAny(value, " {["):
			found = append(found, value)
		}
	})
	for _, login := range logins {
		for _, match := range login.FindAllStringSubmatch(file, -1) {
			found = append(found, credential(match[1])...)
		}
	}
	if !isSmall {
		return found
	}
	for _, match := range quoted.FindAllStringSubmatch(file, -1) {
		if value, isKey := match[1]+match[2], match[3] != ""; !isKey && looksGenerated(value) {
			found = append(found, value)
		}
	}
	for _, piece := range field.FindAllString(file, -1) {
		if letter.MatchString(piece) && strings.ContainsAny(piece, "0123456789") && !ordinary.MatchString(piece) {
			found = append(found, piece)
		}
	}
	for line := range strings.Lines(file) { // in .pgpass and htpasswd, the password is the last of some fields
		if fields := strings.Split(strings.TrimSpace(line), ":"); len(fields) > 1 && !strings.ContainsAny(line, " /") {
			found = append(found, fields[len(fields)-1])
		}
	}
	return found
}

// inBasicAuth finds the password in user:password in base64, as a Docker config has it.
func inBasicAuth(value string) []string {
	decoded, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(value, "Basic "))
	if _, password, found := strings.Cut(string(decoded), ":"); found && err == nil && utf8.Valid(decoded) {
		return credential(password)
	}
	return nil
}
