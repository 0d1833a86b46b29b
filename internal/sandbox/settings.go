package sandbox

import (
	"encoding/xml"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"remit/internal/lazy"
	"remit/internal/redact"
)

// A settingsFile is a file of the user's home that may hold logins beside settings.
// The private home gets a copy with only the keys that carry no credential.
type settingsFile struct {
	name string
	// keys is a pattern for the keys that may be copied. It is matched against "table.key", in lower case.
	keys   string
	filter func(text []byte, keep keyTest) []byte
}

// A keyTest reports whether a key may be copied with its value.
type keyTest func(key, value string) bool

const (
	gitKeys = `user\.(name|email)|init\.defaultbranch`
	pipKeys = `\w+\.((extra-)?index-url|trusted-host|cert|timeout|no-index|find-links|break-system-packages)`
	npmKeys = `(@.+:)?registry|strict-ssl|cafile|(https-|no)?proxy|legacy-peer-deps|ignore-scripts|engine-strict|` +
		`audit|fund|min-release-age|omit-lockfile-registry-resolved|replace-registry-host`
	gradleKeys = `org\.gradle\.(jvmargs|java\..+)|systemprop\.https?\.(proxyhost|proxyport|nonproxyhosts)`
	cargoKeys  = `(source|net|http|alias|target|profile)\..+|registries\..+\.index|build\.(jobs|rustflags|target)`
)

var settingsFiles = []settingsFile{
	{".gitconfig", gitKeys, filterINI},
	{".config/git/config", gitKeys, filterINI},
	{".npmrc", npmKeys, filterINI},
	{".yarnrc.yml", `npmregistryserver|enablescripts`, filterINI},
	{".config/pip/pip.conf", pipKeys, filterINI},
	{".pip/pip.conf", pipKeys, filterINI},
	{".config/uv/uv.toml", `index|(extra-)?index-url|native-tls|offline`, filterTOML},
	{".cargo/config.toml", cargoKeys, filterTOML},
	{".cargo/config", cargoKeys, filterTOML},
	{".gradle/gradle.properties", gradleKeys, filterINI},
	{".m2/settings.xml", `mirror`, filterMaven},
}

var (
	// urlLogin matches an address with a password, or a web address with a user, which may be a token.
	urlLogin = lazy.Regexp(`https?://[^/\s]*@|[^\s/:@="']+:[^\s/@"']+@`)
	// urlSegment matches a part of a path that is long enough to be a token.
	urlSegment = lazy.Regexp(`/[\w-]{16,}`)
)

// mayHoldLogin reports whether a setting's text has anything that could be a credential.
func mayHoldLogin(text string) bool {
	random := func(s string) bool {
		return s != strings.ToLower(s) && s != strings.ToUpper(s) && strings.ContainsAny(s, "0123456789")
	}
	return urlLogin().MatchString(text) || redact.New(redact.FromFile([]byte(text))...).String(text) != text ||
		strings.Contains(text, "://") && slices.ContainsFunc(urlSegment().FindAllString(text, -1), random)
}

// copy copies the permitted settings from the file in home to the same name in root. It writes no file
// if there are none. If proxied is set, the user's own proxy settings are left out too.
func (f settingsFile) copy(home string, root *os.Root, proxied bool) error {
	text, err := os.ReadFile(filepath.Join(home, f.name))
	if err != nil {
		return nil // The tool could not read it either.
	}
	keys := regexp.MustCompile(`^(?:` + f.keys + `)$`)
	text = f.filter(text, func(key, value string) bool {
		if proxied && proxySetting().MatchString(key) {
			return false
		}
		return keys.MatchString(strings.ToLower(key)) && !mayHoldLogin(value)
	})
	if len(text) == 0 {
		return nil
	}
	if err := makeDir(root, filepath.Dir(f.name)); err != nil {
		return err
	}
	return root.WriteFile(f.name, text, 0o600)
}

// iniEntry matches a section's heading, or a key with its value. The value goes on
// over indented lines that are a lone word, as pip's lists of URLs do.
var iniEntry = lazy.Regexp(
	`(?m)^[ \t]*(?:\[(.*)\]|([^\s=#;]+?)(?:[ \t]*=|: ).*(?:\n[ \t]+[^\s=]+[ \t\r]*$)*)`)

func filterINI(text []byte, keep keyTest) []byte {
	var kept []byte
	var section, heading string
	for _, m := range iniEntry().FindAllStringSubmatch(strings.TrimPrefix(string(text), "\uFEFF"), -1) {
		if m[2] == "" {
			section, heading = m[1]+".", m[0]+"\n"
		} else if keep(section+m[2], m[0]) {
			kept = append(kept, heading+m[0]+"\n"...)
			heading = "" // It is written once, before the first key that is kept.
		}
	}
	return kept
}

func filterTOML(text []byte, keep keyTest) []byte {
	var prune func(prefix string, table map[string]any)
	prune = func(prefix string, table map[string]any) {
		maps.DeleteFunc(table, func(key string, value any) bool {
			if inner, ok := value.(map[string]any); ok {
				prune(prefix+key+".", inner)
				return len(inner) == 0
			}
			entry, err := toml.Marshal(map[string]any{key: value})
			return err != nil || !keep(prefix+key, string(entry))
		})
	}
	var settings map[string]any
	if toml.Unmarshal(text, &settings) != nil {
		return nil
	}
	prune("", settings)
	kept, _ := toml.Marshal(settings) // It has just been read.
	return kept
}

func filterMaven(text []byte, keep keyTest) []byte {
	type mirror struct {
		ID  string `xml:"id"`
		Of  string `xml:"mirrorOf"`
		URL string `xml:"url"`
	}
	var settings struct {
		XMLName xml.Name `xml:"settings"`
		Offline bool     `xml:"offline"`
		Mirrors []mirror `xml:"mirrors>mirror"`
	}
	if xml.Unmarshal(text, &settings) != nil {
		return nil
	}
	settings.Mirrors = slices.DeleteFunc(settings.Mirrors, func(m mirror) bool { return !keep("mirror", m.URL) })
	kept, _ := xml.Marshal(settings) // It has just been read.
	return kept
}
