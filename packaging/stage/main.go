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
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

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
