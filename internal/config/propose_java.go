package config

import (
	"os"
	"path"
	"strings"

	"remit/internal/lazy"
)

var gradleFiles = []string{"settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts"}

// detectJava proposes recipes that download and do not compile, so that a change
// which does not compile fails a check, and not the setup.
func (p *project) detectJava() {
	switch {
	case p.has("pom.xml"):
		p.detectMaven()
	case p.owns(gradleFiles...):
		p.detectGradle()
	}
}

var mavenModule = lazy.Regexp(`<module>\s*([^<]*?)\s*</module>`)

func (p *project) detectMaven() {
	// A member may have modules in its turn.
	for _, module := range mavenModule().FindAllStringSubmatch(p.text("pom.xml"), -1) {
		p.members[path.Join(p.dir, strings.TrimSuffix(module[1], "pom.xml"), "pom.xml")] = true
	}
	if !p.owns("pom.xml") {
		return
	}
	p.detected = append(p.detected, "maven")
	mvn := p.wrapperOr("mvnw", "mvn") + " --batch-mode"
	p.junitCheck("maven", mvn+" test", "**/target/surefire-reports/TEST-*.xml")
	// This goal fails on a reactor's own modules. What it misses, the check downloads.
	p.setUp(step{commands: []string{mvn + " --fail-never dependency:go-offline"}, lockfiles: []string{"**/pom.xml"}})
}

func (p *project) detectGradle() {
	if p.has("settings.gradle", "settings.gradle.kts") {
		p.claim("*.gradle*", "**")
	}
	if path.Base(p.dir) == "android" && p.has("../package.json") {
		return // It is the shell of a JavaScript app, whose own scripts test it.
	}
	p.detected = append(p.detected, "gradle")
	gradle := p.wrapperOr("gradlew", "gradle") + " --no-daemon"
	p.junitCheck("gradle", gradle+" test", "**/build/test-results/*/TEST-*.xml")
	p.setUp(step{commands: []string{gradle + " dependencies"}, lockfiles: []string{"**/*.gradle", "**/*.gradle.kts"}})
}

// junitCheck proposes the test command of a tool that writes JUnit XML in each module by default.
func (p *project) junitCheck(tool, run, report string) {
	check := p.newCheck(tool, "test", run)
	check.Report = report
	p.Checks = append(p.Checks, check)
}

// wrapperOr returns the command that runs p's wrapper script, or else the installed tool.
func (p *project) wrapperOr(wrapper, tool string) string {
	switch info, err := os.Stat(p.onDisk(wrapper)); {
	case err != nil || !p.has(wrapper):
		return tool
	case info.Mode()&0o100 == 0:
		return "sh " + wrapper
	}
	return "./" + wrapper
}
