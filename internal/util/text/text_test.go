package text

import (
	"encoding/base64"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func TestClean(t *testing.T) {
	for given, want := range map[string]string{
		"\x1b[31mred\x1b[0m":     "red",
		"\x1b]0;title\x07after":  "after",
		"a\r\nb\tc":              "a\nb\tc",
		"\x00\xff\u202e\u009b1m": "\ufffd\ufffd\ufffd\ufffd1m",
	} {
		require.Equal(t, want, Clean(given))
	}
}

func TestMask(t *testing.T) {
	mask := NewMask("hunter22", "hunter22-longer", "short", "line one\nline two", `quo"ted`, "a&b<c d")
	for given, want := range map[string]string{
		"a hunter22-longer b":                   "a *** b",
		"short":                                 "short",
		"hun\x1b[1mter22":                       "***",
		"aHVudGVyMjI=":                          "***",
		"got line two":                          "got ***",
		`invalid: "quo\"ted"`:                   `invalid: "***"`,
		"amqp://u:p@ss@host/v":                  "amqp://u:***@host/v",
		"pg://u:ab/c+@d/e=@db/x y@z":            "pg://u:***@db/x y@z",
		"pg://u:1234@a,pg://u:b@c":              "pg://u:***@a,pg://u:***@c",
		`{"p":"a\u0026b\u003cc d"} a%26b%3Cc+d`: `{"p":"***"} ***`,
		"redis://:pw@host":                      "redis://:***@host",
		"http://host:80/a@b":                    "http://host:80/a@b",
	} {
		require.Equal(t, want, mask.Apply(given))
	}
	for _, user := range []string{"a:", "ab:", "abc:"} {
		require.Contains(t, mask.Apply(base64.StdEncoding.EncodeToString([]byte(user+"hunter22"))), Masked)
	}
}

func TestMarkdown(t *testing.T) {
	for given, want := range map[string]string{
		"":                              "",
		"pre-upgrade/Job/migrate: done": "pre-upgrade/Job/migrate: done",
		"use --wait":                    "` use --wait `",
		"<b>`\n# a":                     "` <b>' # a `",
		"http://a.test":                 "` http://a.test `",
	} {
		require.Equal(t, want, Markdown(given))
	}
}

func FuzzLine(f *testing.F) {
	f.Add("a\x1b[2Jb\n\xffé"+strings.Repeat("é", 20), uint8(9))
	f.Fuzz(func(t *testing.T, s string, limit uint8) {
		line := Line(s, int(limit)+3)
		require.LessOrEqual(t, len(line), int(limit)+3)
		require.True(t, utf8.ValidString(line))
		require.False(t, strings.ContainsFunc(line, unicode.IsControl))

		const secret = "hunter2-hunter2"
		at := min(int(limit), len(s))
		masked := NewMask(secret, s[:at]).Line(s[:at]+secret+s[at:], 1<<20)
		require.NotContains(t, masked, secret)
		if !strings.Contains(s, "2") {
			require.NotContains(t, masked, "2", "nor any part of it")
		}
	})
}

func TestExcerpt(t *testing.T) {
	for given, want := range map[string]string{
		"a\nb\n":    "a\nb",
		"a\nb\nc\n": "b\nc",
		"up\npanic: no table\n\tat error.go\nb\nc":             "panic: no table\n…\nb\nc",
		"error1\nerror2\nerror3\nerror4\nerror5\nerror6\nb\nc": "error1\nerror2\nerror3\nerror5\nerror6\n…\nb\nc",
	} {
		require.Equal(t, want, Excerpt(given, 2, 80))
	}
}

func TestWithoutRunnerCommands(t *testing.T) {
	for given, want := range map[string]string{
		"::error::a":           ": :error::a",
		"a\n \t::add-mask::b":  "a\n \t: :add-mask::b",
		"a ##[group]b ##vso[c": "a # #[group]b # #vso[c",
		"###[a":                "## #[a",
		"std::string ## [a]":   "std::string ## [a]",
	} {
		require.Equal(t, want, WithoutRunnerCommands(given))
	}
}
