# Turns the output of a Go test binary under -test.v=test2json into what it prints without -v.
# In that mode ^V marks the lines of package testing, logs are printed as they come, and no
# result is indented: https://pkg.go.dev/cmd/test2json

function hold(test, line) { held[test, ++count[test]] = line }

# A subtest's own name may hold slashes.
function parent(test) {
	while (sub(/\/[^\/]*$/, "", test))
		if (test in count) return test
	return ""
}

# A failure is shown, with its logs, within its parent's.
function fail(test, heading,    above, i) {
	above = parent(test)
	held[test, 0] = heading
	for (i = 0; i <= count[test]; i++)
		if (above == "") print held[test, i]
		else hold(above, "    " held[test, i])
}

function forget(test,    i) {
	for (i = 0; i <= count[test]; i++) delete held[test, i]
	delete count[test]
}

# The first line is the package's directory.
NR == 1 { next }

(mark = index($0, "\026")) > 0 {
	printf "%s", substr($0, 1, mark - 1)
	$0 = substr($0, mark + 1)
	logging = 0
	if ($1 == "===") {
		current = $3
		if ($2 == "RUN" && $3 !~ /^(Benchmark|Example)/) count[$3] = 0
	} else if ($1 == "---") {
		if ($2 == "FAIL:") fail($3, $0)
		forget($3)
	} else print
	next
}

(current in count) && (/^    [^ ]+:[0-9]+: / || logging && /^        /) {
	logging = 1
	hold(current, $0)
	next
}

{
	logging = 0
	print
}
