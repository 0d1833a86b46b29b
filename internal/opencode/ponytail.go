package opencode

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"

	"remit/internal/fault"
)

// The Ponytail release whose text every builder turn carries.
const (
	PonytailVersion = "4.10.0"
	PonytailSHA256  = "1316a2f3f95741d2300b116fe0c2d81ce4a9568656ed0a62643f54aaf09957f2"
	PonytailLicense = "MIT"
)

const ponytailPackage npmPackage = "@dietrichgebert/ponytail@" + PonytailVersion

// A PonytailError says that a search for the tools found OpenCode, or could install it, and failed at Ponytail.
type PonytailError struct{ error }

// Unwrap returns the cause.
func (e PonytailError) Unwrap() error { return e.error }

// Instructions reads the Ponytail text and verifies it against [PonytailSHA256].
func (t Tools) Instructions() ([]byte, error) {
	return readPonytail(t.Ponytail)
}

func readPonytail(path string) ([]byte, error) {
	const hint = "set ponytail.dir in the user config to an unchanged copy of %s, or leave it unset and Remit installs one"
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fault.New(fault.InvalidConfig, "cannot read Ponytail: %w", err).WithHint(hint, ponytailPackage)
	}
	if sum := sha256.Sum256(text); hex.EncodeToString(sum[:]) != PonytailSHA256 {
		const mismatch = "%s is not Ponytail %s: its SHA-256 is %x, not %s"
		return nil, fault.New(fault.InvalidConfig, mismatch, path, PonytailVersion, sum, PonytailSHA256).
			WithHint(hint, ponytailPackage)
	}
	return text, nil
}

// skillFile is where an unpacked Ponytail package keeps its text.
func skillFile(dir string) string {
	return filepath.Join(dir, "skills", "ponytail", "SKILL.md")
}

// PonytailDir returns the unpacked package that holds t's Ponytail.
func (t Tools) PonytailDir() string { return filepath.Dir(filepath.Dir(filepath.Dir(t.Ponytail))) }
