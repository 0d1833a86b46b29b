#!/bin/sh
# Prints a number of bytes for people: bytes.sh 2048 gives "2 KiB".
size=$1
for unit in B KiB MiB GiB; do
	[ "$size" -gt 1024 ] || break
	size=$((size / 1024))
done
echo "$size $unit"
