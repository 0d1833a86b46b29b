# Tries what a sandbox must allow and what it must stop.
# Arguments: a hidden file, a read-only file, a private file, the shell wrapper,
# and "true" if the shell has a sandbox of its own.
fail() {
	echo "$1"
	exit 1
}
(: <"$1") 2>/dev/null && fail "a hidden file could be read"
(: <"$2") || fail "a read-only file could not be read"
(: >>"$2") 2>/dev/null && fail "a read-only file could be written"
(: <"$3" >>"$3") || fail "a private file could not be used"
(: >written) || fail "the workspace could not be written"

# The keeper, which is this script's parent, has the same output and environment.
# The kernel opens a process's memory only to those who may trace it.
"$4" -c '
	fail() {
		echo "$1"
		exit 1
	}
	test -z "$CANARY_KEY" || fail "the shell has a private variable"
	(: >written-by-shell >"$HOME/written" >"$TMPDIR/written") || fail "the shell could not write its own files"
	"$2" || exit 0
	(: <"$1") 2>/dev/null && fail "the shell could read a private file"
	(echo >>"$1") 2>/dev/null # This may make another file, in the home.
	for process in "/proc/$3" "/proc/$4"; do
		(: <"$process/environ") 2>/dev/null && fail "the shell could read the environment of $process"
		(: <"$process/mem") 2>/dev/null && fail "the shell could trace $process"
		(: >>"$process/fd/1") 2>/dev/null && fail "the shell could write the output of $process"
	done
	exit 0
' shell "$3" "$5" "$$" "$PPID" || fail "the inner shell did not run, or was not confined"
test ! -s "$3" || fail "the shell could write a private file"
