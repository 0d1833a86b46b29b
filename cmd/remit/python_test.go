package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"remit/internal/api"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/tier"
)

// realPython returns the path and the versioned name of the interpreter behind python3,
// which may be a shim that needs the real home.
func realPython() ([]string, error) {
	const script = `import os, sys; print(os.path.realpath(sys.executable), "python%d.%d" % sys.version_info[:2])`
	out, err := exec.Command("python3", "-c", script).Output()
	return strings.Fields(string(out)), err
}

func TestNoCheckPassesAgainstTheCheckoutOrACopyInSilence(t *testing.T) {
	tier.OnlyInGate(t)
	python, err := realPython()
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("this needs python3")
	} else if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{
		".gitignore": ".venv\n", "pyproject.toml": "[project]\nname = 'Calc'\n[project.scripts]\ncalc = 'calc:main'\n",
		"src/calc.py": "n = 1\n", "plugins/flat/flat/__init__.py": "n = 1\n", "extra/extra.py": "n = 1\n",
		"plugins/copied/setup.cfg": "[metadata]\nname = Copied.Plugin\n",
		"web/package.json":         `{"name": "web", "bin": {"webtool": "cli.js"}}`, "web/cli.js": "#!/bin/sh\n",
	}
	inWorldAtEachLevel(t, files, func(w *world, level contract.Confinement) {
		site := "repo/.venv/lib/" + python[1] + "/site-packages/"
		origin := `{"url": "file://` + w.repo + `", "dir_info": {"editable": true}}`
		w.check(writeFiles(w.dir, map[string]string{
			"repo/.venv/pyvenv.cfg": "home = " + python[0][:strings.LastIndexByte(python[0], '/')] + "\n",
			"repo/.venv/bin/calc":   "#!" + w.repo + "/.venv/bin/python\nimport calc; assert calc.n == 2\n",
			"tools/webtool":         "#!/bin/sh\n",

			site + "calc.pth":                           w.repo + "/src\n",
			site + "calc-1.dist-info/direct_url.json":   origin,
			site + "copied_plugin-1.dist-info/METADATA": "",
			site + "stranger-1.dist-info/METADATA":      "",
			site + "flat.pth":                           "import __editable___flat_finder\n",
			site + "__editable___flat_finder.py": "MAPPING: dict = {'flat': '" + w.repo + "/plugins/flat/flat'}\n" +
				"import sys; sys.path.append(MAPPING['flat'] + '/..')\n",
		}))
		w.check(os.Symlink(python[0], w.repo+"/.venv/bin/python"))
		w.check(os.Symlink(w.repo+"/web/cli.js", w.dir+"/tools/linked"))
		w.must("chmod", "+x", ".venv/bin/calc", "../tools/webtool", "web/cli.js")
		w.prependPath(w.repo+"/.venv/bin", w.dir+"/tools")
		w.env = append(w.env, "PYTHONPATH=extra")

		const imports = `python -B -c "import calc, flat, extra; assert calc.n == flat.n == extra.n == 2"`
		task := fakeTask(`builder() {
			for f in src/calc.py plugins/flat/flat/__init__.py extra/extra.py; do echo 'n = 2' >$f; done
			tool '` + imports + `' || exit 1
		}`)
		args := []string{"run", task, "--check", imports + " && calc && webtool"}
		if level == contract.Unconfined {
			task = strings.Replace(task, "builder() {", "reviewer() { prompt_has installed_copy; }\nbuilder() {", 1)
			args = append([]string{"run", task, "--check", "linked && test -f " + w.repo + "/a.txt"}, args[2:]...)
		}
		warnings := warned(w.job(job.Ready, args...), evidence.WarnInstalledCopy)
		w.expect(warnings, "~the copy of copied-plugin that is installed in .*site-packages; uninstall",
			"~tools/webtool, an installed copy of a program that web/package.json declares",
			"!~stranger|copy of calc|bin/calc")
		if level != contract.Unconfined {
			w.expect(warnings, "!~checkout")
			return
		}
		w.expect(warnings, "~your checkout, since .* has an editable install of .*/repo/",
			"~check check-1 may have passed against your checkout, which the command names",
			"~linked is .*/repo/web/cli.js")
		w.check(writeFiles(w.repo, map[string]string{".remit.toml": "[[checks]]\nrun = 'true'\n"}))
		w.expect(diagnosed(decoded[api.Exam](w, "doctor", "--setup"), "installed_copy"),
			"~^warn: .*copied-plugin.*: uninstall")
	})
}
