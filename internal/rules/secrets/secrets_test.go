package secrets

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

func objectsIn(t *testing.T, document string) []manifest.Object {
	parsed, err := manifest.Parse([]manifest.Document{{Text: document}})
	require.NoError(t, err)
	return manifest.Objects(parsed)
}

func TestWhatIsMaskedOfAFileInASecret(t *testing.T) {
	for name, c := range map[string]struct{ file, secret string }{
		"an env file":            {"DB_HOST=db\nDB_PASSWORD=swordfish\n", "swordfish"},
		"Windows line ends":      {"DB_HOST=db\r\nDB_PASSWORD=swordfish\r\n", "swordfish"},
		"an export, with quotes": {`export PGPASSWORD="open sesame"`, "open sesame"},
		"separators in a value":  {"password=a;b,c&d", "a;b,c&d"},
		"a short password":       {"user=app\npass=q7Zx", "q7Zx"},
		"YAML":                   {"db:\n  password: 'swordfish'\n", "swordfish"},
		"JSON with an escape":    {`{"db":{"apiKey":"sw\"ordfish"}}`, `sw"ordfish`},
		"any key":                {"upstream: correct-horse-battery", "correct-horse-battery"},
		"a connection string":    {"Server=db;User Id=app;Password=swordfish;", "swordfish"},
		"a query":                {"jdbc:mysql://db/app?user=app&password=swordfish", "swordfish"},
		"XML":                    {"<db><password>swordfish</password></db>", "swordfish"},
		"an XML property":        {`<property name="password" value="swordfish"/>`, "swordfish"},
		"a list of variables":    {`[{"name": "DB_PASSWORD", "value": "swordfish"}]`, "swordfish"},
		"a dollar sign":          {"password=$uperSecret", "$uperSecret"},
		"a MySQL address":        {"app:swordfish@tcp(db:3306)/shop", "swordfish"},
		"an Oracle login":        {"jdbc:oracle:thin:scott/swordfish@db:1521/a", "swordfish"},
		"PHP":                    {"define('DB_PASSWORD', 'swordfish');", "swordfish"},
		"CDATA":                  {"<password><![CDATA[sword&fish]]></password>", "sword&fish"},
		"a JSON list":            {`{"tokens": ["a", "SwordFish"]}`, "SwordFish"},
		"pgbouncer":              {`"app" "Sword!Fish"`, "Sword!Fish"},
		"a comma in ADO":         {"Server=db;Password=Lime,Fog&Dale;User=a", "Lime,Fog&Dale"},
		"words before a comment": {"password: two word phrase # comment", "two word phrase"},
		"redis.conf":             {"port 6379\nrequirepass swordfish\n", "swordfish"},
		".netrc":                 {"machine db login app password swordfish", "swordfish"},
		".pgpass":                {"db:5432:orders:app:swordfish\n", "swordfish"},
		"a Docker config":        {`{"auths":{"r":{"auth":"YXBwOnN3b3JkZmlzaA=="}}}`, "swordfish"},
		"a list of tokens":       {"[k8Jd73hsQp, 0aX93kdLmz]", "0aX93kdLmz"},
	} {
		mask := text.NewMask(InSecretData("config", c.file)...)
		require.Equal(t, "login with *** failed", mask.Apply("login with "+c.secret+" failed"), name)
	}

	mask := text.NewMask(InSecretData("config", "host: localhost\nmode: production\ntimeout: 30000ms\nauth: true\n")...)
	const ordinaryLine = "localhost in production took 30000ms: true"
	require.Equal(t, ordinaryLine, mask.Apply(ordinaryLine))
}

func TestWhichKeysNameACredential(t *testing.T) {
	for _, key := range []string{
		"password", "adminPassword", "DB_PASS", "PGPASSWORD", "api-key", "APIKey", "client_secret", "token",
		"jwtSecret",
		"aws_secret_access_key",
	} {
		require.True(t, namesCredential(key), key)
	}
	for _, key := range []string{
		"", "key", "username", "existingSecret", "secretName", "passwordKey", "tokenFile", "imagePullSecret", "bypass",
		"topologyKey", "tlsSecret",
	} {
		require.False(t, namesCredential(key), key)
	}
}

func TestAShortValueIsMaskedAsAWordIfItsKeyNamesACredential(t *testing.T) {
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {password: q7Z, user: admin}}"
	mask := text.NewMask(In(objectsIn(t, secret))...)
	require.Equal(t, "admin:*** (***) aq7Z q7Zb ***", mask.Apply("admin:q7Z (q7Z) aq7Z q7Zb q7Z"))
}

func TestCredentialsOutsideSecrets(t *testing.T) {
	objects := objectsIn(t, `[{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{
    args: [--api-key=flag-key-1], env: [{name: DB_PASSWORD, value: in-a-variable}, {name: MODE, value: production},
      {name: TOKEN, value: $(OTHER)}]}]}},
  {apiVersion: v1, kind: ConfigMap, metadata: {name: b}, data: {app.ini: "password = in-a-file-1\ntoken: required"}}]`)
	require.ElementsMatch(t, []string{"flag-key-1", "in-a-variable", "in-a-file-1"}, In(objects))
}

func TestWhatTheReleaseShowsInItsNamesIsNotMasked(t *testing.T) {
	objects := objectsIn(t, `{apiVersion: v1, kind: Pod, metadata: {name: orders-migrate},
  spec: {containers: [{envFrom: [{secretRef: {name: signing}}]}]}}`)
	found := []string{"orders", "webshop", "signing", "orders-2", "redis://orders:p%40ssword@db"}
	require.Equal(t, []string{"orders-2", "p%40ssword", "p@ssword", "redis://orders:p%40ssword@db"},
		ToMask(found, objects, "webshop", "production"))
}

func TestARestrictedLogIsShownOnlyToThoseWhoMayReadIt(t *testing.T) {
	stored := []release.Log{{Text: "open"}, {Text: "hunter2", Restricted: &release.Restriction{Pod: "a"}}}
	status := release.Status{Logs: Withhold(stored)}
	Reveal(&status, func(_, _ string) bool { return false })
	printed, err := json.Marshal(status)
	require.NoError(t, err)
	require.NotContains(t, string(printed), "hunter2")
	require.Equal(t, "open", status.Logs[0].Text)

	Reveal(&status, func(_, pod string) bool { return pod == "a" })
	require.Equal(t, "hunter2", status.Logs[1].Text)
}

func TestWhichValuesAreCredentials(t *testing.T) {
	for document, isCredential := range map[string]bool{
		"password: {value: X}":                     true,
		"secrets: {stripe: X}":                     true,
		"apiKeys: [X]":                             true,
		"env: [{name: SECRET_KEY_BASE, value: X}]": true,
		"env: [{name: JWT_KEY, value: X}]":         true,
		"args: [--password, X]":                    true,
		"config: requirepass X":                    true,
		"args: [--password-file, /a, X]":           false,
		"tolerations: [{key: X}]":                  false,
		"priorityClassName: X":                     false,
	} {
		spec := strings.ReplaceAll(document, "X", "SwordFish")
		found := In(objectsIn(t, "{apiVersion: a.test/v1, kind: Database, metadata: {name: a}, spec: {"+spec+"}}"))
		require.Equal(t, isCredential, slices.Contains(found, "SwordFish"), document)
	}
}

func TestNamesAndVersionsAreLeftReadable(t *testing.T) {
	found := InValues(map[string]any{
		"secretName": "db-login", "passwordKey": "adminPassword", "topologyKey": "kubernetes.io/hostname",
	})
	mask := text.NewMask(append(found, InSecretData("env", "A=b\nAPP_VERSION=v1.15.0\n")...)...)
	const line = "db-login adminPassword kubernetes.io/hostname web:v1.15.0"
	require.Equal(t, line, mask.Apply(line))
}
