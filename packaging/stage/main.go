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
	return os.CopyFS(filepath.Join(share, "doc/remit/docs"), os.DirFS("docs"))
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
type component struct {
	root string
	// dirs holds the directories from root down to each linked package. Any of
	// them may have a notice of its own.
	dirs map[string]bool
}

// addLicenses gathers the notices of all that is linked on any platform.
// A component without one is an error.
func (f files) addLicenses() error {
	components, err := linked()
	if err != nil {
		return err
	}
	text := []byte("Remit's executables contain the software below. Ponytail's licence is beside its text.\n")
	for _, name := range slices.Sorted(maps.Keys(components)) {
		c := components[name]
		paths, err := c.notices()
		if err != nil {
			return err
		}
		if len(paths) == 0 {
			return fmt.Errorf("%s has no licence in %s", name, c.root)
		}
		for _, path := range paths {
			notice, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			text = fmt.Appendf(text, "\n==== %s: %s ====\n\n%s\n", name, strings.TrimPrefix(path, c.root+"/"), bytes.TrimSpace(notice))
		}
	}
	f["doc/remit/THIRD_PARTY_LICENSES"] = text
	return nil
}

func (c component) notices() (paths []string, err error) {
	for _, dir := range slices.Sorted(maps.Keys(c.dirs)) {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			if !e.IsDir() && noticeName.MatchString(e.Name()) {
				paths = append(paths, filepath.Join(dir, e.Name()))
			}
		}
	}
	return paths, nil
}

// linked returns the components of both programs by name and version.
func linked() (map[string]component, error) {
	components := map[string]component{}
	for _, goos := range []string{"linux", "darwin"} {
		for _, goarch := range []string{"amd64", "arm64"} {
			packages, err := listPackages(goos, goarch)
			if err != nil {
				return nil, err
			}
			for _, p := range packages {
				name, root := "Go "+runtime.Version(), p.Root
				if p.Module != nil {
					if p.Module.Main {
						continue
					}
					name, root = p.Module.Path+" "+p.Module.Version, p.Module.Dir
				}
				if _, ok := components[name]; !ok {
					components[name] = component{root, map[string]bool{}}
				}
				for dir := p.Dir; len(dir) >= len(root); dir = filepath.Dir(dir) {
					components[name].dirs[dir] = true
				}
			}
		}
	}
	return components, nil
}

// A goPackage is what go list says of one. Module is nil in the standard library.
type goPackage struct {
	Dir, Root string
	Module    *struct {
		Path, Version, Dir string
		Main               bool
	}
}

func listPackages(goos, goarch string) (packages []goPackage, err error) {
	list := exec.Command("go", "list", "-deps", "-json=Dir,Root,Module", "./cmd/...")
	list.Env, list.Stderr = append(os.Environ(), "GOOS="+goos, "GOARCH="+goarch), os.Stderr
	out, err := list.Output()
	for decoder := json.NewDecoder(bytes.NewReader(out)); err == nil && decoder.More(); {
		var p goPackage
		err = decoder.Decode(&p)
		packages = append(packages, p)
	}
	if err != nil {
		return nil, fmt.Errorf("list the packages for %s/%s: %w", goos, goarch, err)
	}
	return packages, nil
}
