expect 512 "512 B"
expect 2048 "2 KiB"
