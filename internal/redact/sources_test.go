package redact

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"
)

func TestFromEnvironByName(t *testing.T) {
	const value = "some-value-1"
	for name := range strings.FieldsSeq(`OPENAI_API_KEY GH_TOKEN AWS_SECRET_ACCESS_KEY AWS_ACCESS_KEY_ID PGPASSWORD MYSQL_PWD
		DB_PASS apiKey APIKEY SERVICE_CREDENTIALS npm_config__authToken SECRET_KEY_BASE TOKEN2 OPENCODE_AUTH_CONTENT`) {
		if got := FromEnviron([]string{name + "=" + value}); !slices.Equal(got, []string{value}) {
			t.Errorf("%s: got %q", name, got)
		}
	}
	for name := range strings.FieldsSeq(`SSH_AUTH_SOCK KEYBOARD_LAYOUT TOKENIZERS_PARALLELISM PWD OLDPWD MONKEY GIT_AUTHOR_NAME
		MAX_THINKING_TOKENS API_KEY_FILE PASSWORD_STORE_DIR GIT_CONFIG_KEY_0 STRIPE_PUBLIC_KEY AUTH_METHOD _`) {
		if got := FromEnviron([]string{name + "=" + value}); len(got) > 0 {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestFromEnvironByValue(t *testing.T) {
	for entry, want := range map[string][]string{
		"GOOGLE_APPLICATION_CREDENTIALS=/home/me/key.json": nil,
		"SIGNING_KEY=~/.ssh/id_ed25519":                    nil,
		"SIGNING_KEY=/Users/me2/keys/signing":              nil,
		"API_KEY=short":                                    nil,
		"DATABASE_URL=postgres://postgres:postgres@db":     nil,
		"malformed": nil,
		"REMOTE=ssh://someuser@example.test:22/a@b":        nil,
		"SECRET=/" + body[:39]:                             {"/" + body[:39]},
		"DATABASE_URL=postgres://me:p%40ssword1@db/app":    {"p%40ssword1", "p@ssword1"},
		"DATABASE_URL=postgres://me:p@ssword1@db/app":      {"p@ssword1"},
		"CACHE=redis://:password1@db":                      {"password1"},
		"REMOTE=https://" + body[:20] + "@example.test":    {body[:20]},
		"JDBC=jdbc:mysql://db/app?ssl=1&password=pass1234": {"pass1234"},
	} {
		if got := FromEnviron([]string{entry}); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", entry, got, want)
		}
	}
}

func TestFromVariables(t *testing.T) {
	from := func(name, value string) []string {
		return FromVariables([]string{name + "=" + value, "OTHER_TOKEN=not-asked-for"}, []string{name, "UNSET"})
	}
	for _, value := range []string{
		"development", "Production", "us-east-1", "123456789", "v1.22.333", "en_US.UTF-8", "/opt/sdk/bin:/usr/bin",
		"build/output", "db.example.test", "localhost:5432", "192.168.100.200", "postgres://me@localhost:5432/app?sslmode=disable",
	} {
		if got := from("SETTING", value); len(got) > 0 {
			t.Errorf("%q: got %q", value, got)
		}
	}
	for _, tt := range []struct {
		name, value string
		also        []string
	}{
		{"SETTING", body[:16], nil},
		{"SETTING", "hunter2hunter2", nil},
		{"SETTING", "0b1f6c1e-8d0a-4b52-9d57-3f2a4c5e6d7b", nil},
		{"HOOK", "https://example.test/services/" + body[:24], nil},
		{"DB_PASSWORD", "development", nil},
		{"DATABASE_URL", "postgres://me:wordword@db/app", []string{"wordword"}},
	} {
		if got, want := from(tt.name, tt.value), append([]string{tt.value}, tt.also...); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", tt.name, got, want)
		}
	}
}

func TestFromFile(t *testing.T) {
	login := base64.StdEncoding.EncodeToString([]byte("me:secret-1"))
	tests := []struct {
		name, text string
		want       []string
	}{
		{
			".env",
			"\uFEFFAPI_KEY=secret-1 # ours\r\nexport DB_PASSWORD='secret #2'\r\nMODE=development\r\nTOKEN=\r\nAPP=storefront\r\n",
			[]string{"secret #2", "secret-1"},
		},
		{".env with a URL", "DATABASE_URL=postgres://me:secret-1@db/app\nKEY=./keys/a.pem", []string{"secret-1"}},
		{".env with several lines", "PRIVATE_KEY=\"line one\nline two\"\n", []string{"line one\nline two"}},
		{
			".npmrc",
			"registry=https://example.test/\n//example.test/:_authToken=secret-1\n//example.test:4873/:_authToken=secret-2\n" +
				"//example.test/b/:_authToken=${NPM_TOKEN}\nalways-auth=true\n",
			[]string{"secret-1", "secret-2"},
		},
		{".npmrc with a login", "_auth=" + login, []string{login, "secret-1"}},
		{".netrc", "machine a.test login someuser password secret-1\nmachine b.test\n\tpassword \"secret 2\"\n", []string{"secret 2", "secret-1"}},
		{"pip.conf", "[global]\nindex-url = https://me:secret-1@example.test/simple\n", []string{"secret-1"}},
		{"cargo", "[registries.own]\ntoken = \"Bearer secret-1\"\n", []string{"Bearer secret-1", "secret-1"}},
		{"JSON", `{"a":{"type":"api","key":"secret-1"},"password": "secret-2"}`, []string{"secret-1", "secret-2"}},
		{"YAML", "db:\n  host: database\n  password: secret-1\n", []string{"secret-1"}},
		{"prose", "# the password normally comes from the vault\n", nil},
	}
	for _, tt := range tests {
		if got := FromFile([]byte(tt.text)); !slices.Equal(got, tt.want) {
			t.Errorf("%s: got %q, want %q", tt.name, got, tt.want)
		}
	}
}

func TestAStockPasswordIsNoSecret(t *testing.T) {
	if got := FromEnviron([]string{"DB_PASSWORD=postgres", "ADMIN_PASSWORD=Changeme"}); len(got) > 0 {
		t.Errorf("got %q", got)
	}
}
