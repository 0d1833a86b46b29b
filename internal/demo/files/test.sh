#!/bin/sh
# Runs each file in tests/, and writes the results as JUnit XML.
expect() {
	got=$(sh bytes.sh "$1")
	[ "$got" = "$2" ] || { echo "bytes.sh $1: got $got, want $2"; exit 1; }
}
status=0
echo '<testsuite name="bytes">' >report.xml
for file in tests/*_test.sh; do
	failure=
	(. "./$file") || { failure='<failure/>'; status=1; }
	echo "<testcase name=\"$(basename "$file" _test.sh)\" file=\"$file\">$failure</testcase>" >>report.xml
done
echo '</testsuite>' >>report.xml
exit $status
