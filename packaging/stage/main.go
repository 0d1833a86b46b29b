// Stage writes what a package carries besides the executable, laid out as
// share/ is under an installation prefix. GoReleaser runs it from the
// repository's root.
//
// Usage:
//
//	go run ./packaging/stage VERSION
package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"remit/internal/cli"
	"remit/internal/manual"
	"remit/internal/opencode"
)

// share is ignored by git, so that Ponytail's text is never committed.
const share = "packaging/out/share"

// files holds contents by their path below share.
type files map[string][]byte

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: stage VERSION")
		os.Exit(2)
	}
	if err := stage(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "stage:", err)
		os.Exit(1)
	}
}

func stage(version string) error {
	f := files{}
	if err := errors.Join(f.addCompletions(), f.addManual(version), f.addLicenses(), f.addPonytail(), os.RemoveAll(share)); err != nil {
		return err
	}
	for name, data := range f {
		path := filepath.Join(share, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o644)); err != nil {
			return err
		}
	}
	return errors.Join(
		os.CopyFS(filepath.Join(share, "doc/remit/docs"), os.DirFS("docs")),
		// Laid out as in the repository, these two are a marketplace for Claude Code.
		os.CopyFS(filepath.Join(share, "remit/claude/.claude-plugin"), os.DirFS(".claude-plugin")),
		os.CopyFS(filepath.Join(share, "remit/claude/plugin"), os.DirFS("plugin")),
	)
}

func (f files) addCompletions() error {
	var bash, zsh, fish bytes.Buffer
	root := cli.Commands()
	err := errors.Join(root.GenBashCompletionV2(&bash, true), root.GenZshCompletion(&zsh), root.GenFishCompletion(&fish, true))
	f["bash-completion/completions/remit"] = bash.Bytes()
	f["zsh/site-functions/_remit"] = zsh.Bytes()
	f["fish/vendor_completions.d/remit.fish"] = fish.Bytes()
	return err
}

func (f files) addManual(version string) (err error) {
	for _, name := range []string{"README.md", "CONTRIBUTING.md", "LICENSE"} {
		if f["doc/remit/"+name], err = os.ReadFile(name); err != nil {
			return err
		}
	}
	var page bytes.Buffer
	w := gzip.NewWriter(&page)
	err = errors.Join(manual.WriteManPage(w, cli.Commands(), version), w.Close())
	f["man/man1/remit.1.gz"] = page.Bytes()
	return err
}

// addPonytail puts the verified text, and its licence, where
// [opencode.Locator] looks for a package's own.
func (f files) addPonytail() error {
	const name, text = "@dietrichgebert/ponytail", "skills/ponytail/SKILL.md"
	tmp, err := os.MkdirTemp("", "remit-stage-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(tmp)
	npm := exec.Command("npm", "install", "--prefix", tmp, "--ignore-scripts", "--global=false",
		"--no-audit", "--no-fund", "--no-update-notifier", name+"@"+opencode.PonytailVersion)
	if out, err := npm.CombinedOutput(); err != nil {
		return fmt.Errorf("fetch Ponytail: %w\n%s", err, out)
	}
	dir := filepath.Join(tmp, "node_modules", name)
	if f["remit/ponytail/"+text], err = (opencode.Tools{Ponytail: filepath.Join(dir, text)}).Instructions(); err != nil {
		return err
	}
	f["remit/ponytail/LICENSE"], err = os.ReadFile(filepath.Join(dir, "LICENSE"))
	return err
}

var noticeName = regexp.MustCompile(`(?i)^([\w-]+-)?(licen[cs]e|copying|copyright|notice|patents)(-[\w-]+)?(\.(md|txt))?$`)

// A component is a linked module, or Go's standard library.
type component struct{ name, root string }

// addLicenses gathers the notices of all that is linked on any platform.
// A component without one is an error.
func (f files) addLicenses() error {
	notices := map[component][]string{}
	for _, goos := range []string{"linux", "darwin"} {
		for _, goarch := range []string{"amd64", "arm64"} {
			if err := findNotices(goos, goarch, notices); err != nil {
				return fmt.Errorf("list the packages for %s/%s: %w", goos, goarch, err)
			}
		}
	}
	text := []byte("Remit's executables contain the software below. Ponytail's licence is beside its text.\n")
	byName := func(a, b component) int { return cmp.Compare(a.name, b.name) }
	byDir := func(a, b string) int { return cmp.Or(cmp.Compare(filepath.Dir(a), filepath.Dir(b)), cmp.Compare(a, b)) }
	for _, c := range slices.SortedFunc(maps.Keys(notices), byName) {
		if len(notices[c]) == 0 {
			return fmt.Errorf("%s has no licence in %s", c.name, c.root)
		}
		slices.SortFunc(notices[c], byDir)
		for _, path := range slices.Compact(notices[c]) {
			notice, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			file := strings.TrimPrefix(path, c.root+"/")
			text = fmt.Appendf(text, "\n==== %s: %s ====\n\n%s\n", c.name, file, bytes.TrimSpace(notice))
		}
	}
	f["doc/remit/THIRD_PARTY_LICENSES"] = text
	return nil
}

// findNotices adds the paths of the notices of what both programs link on one platform.
func findNotices(goos, goarch string, notices map[component][]string) error {
	list := exec.Command("go", "list", "-deps", "-json=Dir,Root,Module", "./cmd/...")
	list.Env, list.Stderr = append(os.Environ(), "GOOS="+goos, "GOARCH="+goarch), os.Stderr
	out, err := list.Output()
	if err != nil {
		return err
	}
	var goRoot string
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var p goPackage
		if err := decoder.Decode(&p); err != nil {
			return err
		}
		// The first package is Go's own. One that Go vendors may have the Root of a module.
		goRoot = cmp.Or(goRoot, p.Root)
		c := component{"Go " + runtime.Version(), goRoot}
		if p.Module.Main {
			continue
		} else if p.Module.Path != "" {
			c = component{p.Module.Path + " " + p.Module.Version, p.Module.Dir}
		}
		// Any directory from the root down to a package may have a notice of its own.
		found := notices[c]
		for dir := p.Dir; len(dir) >= len(c.root); dir = filepath.Dir(dir) {
			entries, err := os.ReadDir(dir)
			if err != nil {
				return err
			}
			for _, e := range entries {
				if !e.IsDir() && noticeName.MatchString(e.Name()) {
					found = append(found, filepath.Join(dir, e.Name()))
				}
			}
		}
		notices[c] = found
	}
	return nil
}

// A goPackage is what go list says of one. Module is zero in the standard library.
type goPackage struct {
	Dir, Root string
	Module    struct {
		Path, Version, Dir string
		Main               bool
	}
}
