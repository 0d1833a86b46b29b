package config

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/fault"
)

func userFrom(t *testing.T, text, home string) (User, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.toml")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return LoadUser(path, home)
}

func TestUserWithoutAFile(t *testing.T) {
	got, err := LoadUser(filepath.Join(t.TempDir(), "remit", "config.toml"), "")
	must(t, err)
	if diff := cmp.Diff(User{Parallel: 4, Sandbox: SandboxAuto, Gateway: true, KeepAwake: true, On: contract.Local, Fleet: defaultFleet()}, got, cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
}

func TestUserWithEveryKey(t *testing.T) {
	got, err := userFrom(t, `parallel = 2
sandbox = "Landlock"
gateway = false
keep_awake = false
notify = "~/bin/tell-me"
on = "Fleet"
repos = "~/src/**/"
[opencode]
path = "~/bin/opencode"
model = "a/b"
review_model = "a/c/d"
variant = "high"
review_variant = "low"
[ponytail]
dir = "/opt/ponytail/"
[profiles.work]
repos = ["/srv/app"]
env = "DATABASE_URL"
read = ["~/sdk", "/opt"]
setup_read = ["~/.npmrc"]
copy = ["./.env.local", "certs/"]
sockets = ["/run/db.sock"]
ports = [5432]
[fleet]
temporal = "build:7233"
namespace = "team"
bucket = "s3://remit"
tls_ca = "~/ca.pem"
tls_cert = "/cert.pem"
tls_key = "/key.pem"
api_key_env = "KEY"
lost_after = "1m"
`, "/h")
	must(t, err)
	want := User{
		Parallel: 2, Sandbox: contract.Landlock, Notify: "~/bin/tell-me", Repos: Repos{"/h/src/**"},
		OpenCode: OpenCode{Path: "/h/bin/opencode", Model: "a/b", ReviewModel: "a/c/d", Variant: "high", ReviewVariant: "low"},
		Ponytail: Ponytail{Dir: "/opt/ponytail"},
		Profiles: map[string]Profile{"work": {
			Name: "work", Repos: Repos{"/srv/app"}, Env: []string{"DATABASE_URL"},
			Read: []string{"/h/sdk", "/opt"}, SetupRead: []string{"/h/.npmrc"},
			Copy: []change.Path{".env.local", "certs"}, Sockets: []string{"/run/db.sock"}, Ports: []int{5432},
		}},
		On: contract.Fleet,
		Fleet: Fleet{
			Temporal: "build:7233", Namespace: "team", Bucket: "s3://remit", APIKeyEnv: "KEY",
			TLSCA: "/h/ca.pem", TLSCert: "/cert.pem", TLSKey: "/key.pem", LostAfter: contract.Duration(time.Minute),
		},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestUserMistakes(t *testing.T) {
	for _, tt := range []struct{ text, message, hint string }{
		{"sandbox = false", "1: sandbox cannot be false", `"off"`},
		{"parallel = 0", "1: parallel must be above zero", ""},
		{"model = 'a/b'", `1: unknown key "model"`, "under [opencode]"},
		{"env = 'A'", `1: unknown key "env"`, "under [profiles.NAME]"},
		{"[limits]", `1: unknown key "limits"`, ProjectFile},
		{"[profile.a]", `1: unknown key "profile"`, `did you mean "profiles"?`},
		{"[profiles]\nenv = ['A']", "2: profiles.env takes a table, not a list", "[profiles.NAME]"},
		{"profiles = 'a'", `1: profiles takes named tables, not "a"`, "[profiles.NAME]"},
		{"repos = ['/a',\n'src/**']", `2: repos: "src/**" is not an absolute path`, "~/"},
		{"repos = '/a['", `1: repos: "/a[" is not a valid glob`, "~/src/**"},
		{"repos = '~/**'", `1: repos: "~/**" needs a home directory`, "HOME"},
		{"[opencode]\npath = 'opencode'", `2: opencode.path: "opencode" is not an absolute path`, ""},
		{"[opencode]\nmodel = 'big'", `2: opencode.model: "big" is not of the form provider/model`, ""},
		{"[profiles.a]\nread = '$HOME/a'", `2: profiles.a.read: "$HOME/a" is not an absolute path`, "not expanded"},
		{"[profiles.a]\nread = '~bob/a'", `2: profiles.a.read: "~bob/a" is not an absolute path`, ""},
		{"[profiles.a]\nenv = 'A=b'", "2: profiles.a.env takes only the names of variables", ""},
		{"[fleet]\nbucket = 's3://me:secret@remit'", "2: fleet.bucket is not the URL of a bucket", "AWS"},
		{"[fleet]\nbucket = '/srv/remit'", "2: fleet.bucket is not the URL of a bucket", "file:///"},
		{"[fleet]\ntls_key = '/key.pem'", "1: fleet.tls_cert and fleet.tls_key go together", ""},
		{"[fleet]\nlost_after = '1s'", "2: fleet.lost_after is shorter than 2s", ""},
	} {
		_, err := userFrom(t, tt.text, "")
		wantFault(t, err, fault.InvalidConfig, "config.toml:"+tt.message, tt.hint)
	}
}

func TestCopyStaysInTheWorkTree(t *testing.T) {
	for _, path := range []string{"", ".", "/etc/a", "~/a", "a/../../b", ".git/config", ".GIT"} {
		_, err := userFrom(t, "[profiles.a]\ncopy = '"+path+"'", "/h")
		wantFault(t, err, fault.InvalidConfig, `:2: profiles.a.copy: "`+path+`" is not a path inside`, "")
	}
}

func TestReposCoverWhereARepositoryReallyIs(t *testing.T) {
	root := t.TempDir()
	for _, dir := range []string{"disk[1]/src/a/b", "outside"} {
		must(t, os.MkdirAll(filepath.Join(root, dir), 0o700))
	}
	home := filepath.Join(root, "home{a}")
	must(t, os.Symlink("disk[1]", home))
	must(t, os.Symlink("../../outside", filepath.Join(home, "src/link")))

	for _, tt := range []struct {
		glob, repo string
		want       bool
	}{
		{"~/src/**", "home{a}/src/a/b", true},
		{"~/src/**", "disk[1]/src/a/b", true},
		{"~/src/**", "disk[1]/src", true},
		{"~/src/**", "home{a}/src/not/yet", true},
		{"~/src/**", "disk[1]/src2", false},
		{"~/src/**", "disk[1]/src/../../outside", false},
		{"~/src/**", "disk[1]/src/link", false},
		{"~/src/link", "outside", true},
		{"~/src/*", "disk[1]/src/a", true},
		{"~/src/*", "disk[1]/src/a/b", false},
		{"~/src/a/", "disk[1]/src/a", true},
		{"~/src/a", "disk[1]/src/a/b", false},
		{"/**", "outside", true},
	} {
		user, err := userFrom(t, "repos = '"+tt.glob+"'", home)
		must(t, err)
		if got := user.Allows(root + "/" + tt.repo); got != tt.want {
			t.Errorf("%s covers %s: got %t", tt.glob, tt.repo, got)
		}
	}
}

func TestProfileMustListTheRepository(t *testing.T) {
	user, err := userFrom(t, "repos = '/**'\n[profiles.work]\nrepos = '/w/**'\n[profiles.bare]\nenv = 'A'", "/h")
	must(t, err)
	if p, ok := user.Profile("work", "/w/app"); !ok || p.Name != "work" {
		t.Errorf("got %v, %t", p, ok)
	}
	for name, repo := range map[string]string{"work": "/x/app", "bare": "/w/app", "missing": "/w/app"} {
		if p, ok := user.Profile(name, repo); ok || p.Name != "" {
			t.Errorf("%s in %s: got %v, %t", name, repo, p, ok)
		}
	}
}
