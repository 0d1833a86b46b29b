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
(: <"$3") || fail "a private file could not be read"
(: >written) || fail "the workspace could not be written"
"$4" -c '
	test -z "$CANARY_KEY" && : >written-by-shell || exit 1
	"$3" || exit 0
	! (: <"$1") 2>/dev/null && ! (: <"/proc/$2/environ") 2>/dev/null
' shell "$3" "$$" "$5" || fail "the inner shell did not run, or was not confined"
