package opencode

import (
	"path/filepath"
	"runtime"

	"golang.org/x/sys/cpu"
)

// nativePackage is the build of OpenCode for this machine. Installing it
// directly saves the second build that the opencode-ai package would bring.
func nativePackage() npmPackage {
	return nativeFor(runtime.GOOS, runtime.GOARCH, cpu.X86.HasAVX2, usesMusl())
}

func nativeFor(goos, goarch string, avx2, musl bool) npmPackage {
	name := "opencode-" + goos + "-" + goarch
	if goarch == "amd64" {
		name = "opencode-" + goos + "-x64"
		if !avx2 {
			name += "-baseline"
		}
	}
	if musl {
		name += "-musl"
	}
	return npmPackage(name + "@" + Version)
}

// usesMusl reports whether musl is the system's C library, and not just an
// addition to glibc.
func usesMusl() bool {
	musl, _ := filepath.Glob("/lib/ld-musl-*")
	if len(musl) == 0 {
		return false
	}
	glibc, _ := filepath.Glob("/lib/*-linux-gnu/libc.so.6")
	lib64, _ := filepath.Glob("/usr/lib64/libc.so.6")
	return len(glibc)+len(lib64) == 0
}

// nativeFile is where an unpacked native package keeps its executable.
func nativeFile(dir string) string {
	return filepath.Join(dir, "bin", "opencode")
}
