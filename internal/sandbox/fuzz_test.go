package sandbox

import (
	"regexp"
	"strings"
	"testing"
)

// What is copied of a file of settings has only keys that may pass, and never a password in an address.
func FuzzSettingsFilters(f *testing.F) {
	const login = "https://user:hush@a.invalid"
	seeds := map[string][2]string{
		".npmrc":               {"fund=false\n//a.invalid/:_authToken=b\nregistry=", "\n"},
		".config/pip/pip.conf": {"[global]\ntimeout = 1\nextra-index-url =\n  https://b.invalid\n  ", "\n"},
		".cargo/config.toml":   {"[net]\noffline = true\n[registries.a]\ntoken = 'b'\nindex = '", "'\n"},
		".m2/settings.xml":     {"<settings><mirrors><mirror><id>a</id><url>", "</url></mirror></mirrors></settings>"},
	}
	for i, file := range settingsFiles {
		if seed, ok := seeds[file.name]; ok {
			f.Add(uint8(i), seed[0], seed[1])
		}
	}
	f.Fuzz(func(t *testing.T, kind uint8, before, after string) {
		file := settingsFiles[int(kind)%len(settingsFiles)]
		keys := regexp.MustCompile(`^(?:` + file.keys + `)$`)
		kept := file.filter([]byte(before+login+after), func(key, value string) bool {
			return keys.MatchString(strings.ToLower(key)) && !mayHoldLogin(value)
		})
		file.filter(kept, func(key, value string) bool {
			if !keys.MatchString(strings.ToLower(key)) || strings.Contains(value, login) {
				t.Errorf("the copy of %s has %s, as %q", file.name, key, value)
			}
			return true
		})
	})
}
