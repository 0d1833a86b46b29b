package main

import (
	"fmt"
	"testing"

	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/tier"
)

// The system's Python has all that this needs, so nothing is downloaded.
func TestPytestWithAnEditableInstallAndSetuptoolsSCM(t *testing.T) {
	tier.OnlyInFull(t)
	const (
		install = "/usr/bin/python3 -m venv --system-site-packages --without-pip .venv && " +
			".venv/bin/python -m pip install -q --no-build-isolation --no-index -e ."
		policy = "[review]\nrounds = 1\n[[checks]]\nname = 'test'\nrun = '%s -m pytest -q'\n"
	)
	files := map[string]string{
		".gitignore": ".venv\n*.egg-info\n__pycache__\n",
		"pyproject.toml": `
[build-system]
requires = ["setuptools", "setuptools-scm"]
build-backend = "setuptools.build_meta"
[project]
name = "calc"
dynamic = ["version"]
[tool.setuptools_scm]
`,
		"src/calc/__init__.py": "def add(a, b): return a - b\n",
		"tests/test_calc.py": `
from importlib.metadata import version
from setuptools_scm import get_version
from calc import add

def test_add(): assert add(2, 3) == 5
def test_installed_version(): assert version("calc") == "1.4.2"
def test_tag(): assert get_version(version_scheme=lambda v: str(v.tag), local_scheme="no-local-version") == "1.4.2"
`,
	}
	for name, recipe := range map[string]bool{"the owner's environment": false, "a recipe's": true} {
		t.Run(name, func(t *testing.T) {
			inWorldAtEachLevel(t, files, func(w *world, level contract.Confinement) {
				text := fmt.Sprintf(policy, "python")
				if recipe {
					text = fmt.Sprintf(policy, ".venv/bin/python") + "[setup]\ncommands = ['" + install + "']\n"
				}
				w.check(writeFiles(w.repo, map[string]string{".remit.toml": text}))
				w.must("sh", "-c", "git add -A && git commit -qm policy && git tag v1.4.2 && "+install)
				w.env = append(w.env, "VIRTUAL_ENV="+w.repo+"/.venv")
				w.prependPath(w.repo + "/.venv/bin")
				edit := func(operator string) string {
					const script = "builder() { echo 'def add(a, b): return a %s b' >src/calc/__init__.py; }"
					return fakeTask(fmt.Sprintf(script, operator))
				}

				copies := warned(w.job(job.Ready, "run", edit("+")), evidence.WarnInstalledCopy)
				if (copies != "") != (level == contract.Unconfined && !recipe) {
					w.t.Errorf("the warnings of copies are %q", copies)
				}

				// The checkout now passes, so only the change can fail.
				w.check(writeFiles(w.repo, map[string]string{"src/calc/__init__.py": "def add(a, b): return a + b\n"}))
				w.must("sh", "-c", "git commit -qam mended && git tag -f v1.4.2")
				broken := w.job(job.Blocked, "run", edit("*"))
				w.expect(broken.Checks[0].Output, "~assert 6 == 5")
				w.expect(warned(broken, evidence.WarnWithheld)+warned(broken, evidence.WarnFailsOnBase), "")
			})
		})
	}
}
