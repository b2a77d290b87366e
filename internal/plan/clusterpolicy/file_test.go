package clusterpolicy

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestARuleThatMakesNoSenseIsRefusedWithItsLine(t *testing.T) {
	const freeze = "freezes:\n- name: one\n  namespaces: [prod]\n  "
	const weekly = freeze + "schedule: 0 17 * * FRI\n  "
	for text, want := range map[string]string{
		"approval:\n  requiredin: [prod]":           `line 2: unknown key "requiredin"`,
		"approval:\n  requiredIn: prod":             "line 2: requiredIn must be a list",
		"approval:\n  requiredIn:\n  - a\n  - Prod": `line 4: "Prod" matches no namespace`,
		"approval: {requiredIn: ['a, b']}":          "line 1: \"a, b\" matches no namespace",
		"approval: {requiredIn: ['prod.*']}":        "matches no namespace",
		"approval: {requiredIn: ['prod-[']}":        "matches no namespace",
		"approval: {requiredIn: ['']}":              "matches no namespace",

		"freezes:\n- {until: 2027-01-04T00:00:00Z}":          "line 2: a freeze needs a name",
		"freezes:\n- {name: a, until: 2027-01-04T00:00:00Z}": "line 2: the freeze a needs namespaces",
		freeze:                   "line 2: the freeze one needs either",
		weekly:                   "line 2: the freeze one needs a duration",
		weekly + "duration: 2w":  `line 5: duration: time: unknown unit "w"`,
		weekly + "duration: -1h": "line 5: the freeze one needs a duration",

		weekly + "duration: 1h\n  timeZone: Berlin": `line 6: "Berlin" is not a time zone`,
		weekly + "duration: 1h\n  timeZone: Local":  `line 6: "Local" is not a time zone`,

		weekly + "duration: 1h\n  until: 2027-01-04T00:00:00Z": "needs either",

		freeze + "schedule: '@every 1h'":       "line 4: a schedule has five fields",
		freeze + "schedule: 0 0 17 * * FRI":    "line 4: a schedule has five fields",
		freeze + "schedule: TZ=UTC 17 * * FRI": "line 4: a schedule has five fields",
		freeze + "schedule: 0 25 * * FRI":      "line 4: the schedule is not valid",
		freeze + "schedule: 0 0 30 2 *":        "line 4: the schedule names a day that no year has",

		freeze + "until: 2027-01-04":                            "is not a time with its offset",
		freeze + "until: 2027-01-04T00:00:00Z\n  timeZone: UTC": "line 5: timeZone is only for a schedule",

		freeze + "from: 2027-01-04T00:00:00Z\n  until: 2027-01-04T01:00:00+01:00": "line 5: until must be later",

		weekly + "duration: 1h\n- name: one": "line 6: there are two freezes",

		"\nreminders: {every: 4h}":           "line 2: reminders need after",
		"reminders: {after: 1m, every: -1h}": "line 1: every must be",
		"\naudit: {}":                        "line 2: audit needs keep",
		"\naudit:":                           "line 2: audit needs keep",
		"audit: {keep: 400}":                 "line 1: keep: 400 is not a duration",
	} {
		_, err := ParseFile("rules.yaml", []byte(text))
		require.ErrorContains(t, err, want, text)
		require.ErrorContains(t, err, "rules.yaml, line ", text)
	}
}

func TestAPolicyIsCheckedInsideItsConfigMap(t *testing.T) {
	const head = "kind: Namespace\n---\nkind: ConfigMap\nmetadata: {name: belay-policy, namespace: belay-system}\n"
	p, err := ParseFile("all.yaml", []byte(head+"data:\n  policy.yaml: |\n    approval:\n      requiredIn: [prod]\n"))
	require.NoError(t, err)
	require.True(t, p.Approval.RequiredIn.Include("prod"))

	for text, want := range map[string]string{
		head + "data:\n  policy.yaml: |\n    approval:\n      required: []\n": "all.yaml, line 8: unknown key",
		head + "data:\n  policy.yaml: |-\n\n    # none\n    audit: {}\n":      "all.yaml, line 9: audit needs keep",
		head + `data: {policy.yaml: "\naudit: {}"}`:                           "line 5: policy.yaml, line 2: audit",
		head + "data:\n  policy.yaml:\n    audit: {}":                         `write "policy.yaml: |"`,
		head + "data: {policy.yml: ''}":                                       "has no key policy.yaml",
		head + "---\n" + head:                                                 "a second ConfigMap",
		"kind: ConfigMap\nmetadata: {name: policy}":                           "no ConfigMap named belay-policy",
		"kind: ConfigMap\nmetadata: {name: belay-policy, namespace: belay}":   "must be in the namespace belay-system",
	} {
		_, err := ParseFile("all.yaml", []byte(text))
		require.ErrorContains(t, err, want, text)
	}
}
