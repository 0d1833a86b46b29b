#!/bin/sh
expect() {
	got=$(sh bytes.sh "$1")
	[ "$got" = "$2" ] || { echo "bytes.sh $1: got $got, want $2"; exit 1; }
}
expect 512 "512 B"
expect 2048 "2 KiB"
echo ok
