package git

import (
	"crypto/sha1"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"
)

// An IndexEntry is a file with the stat data that core.checkStat=minimal compares.
type IndexEntry struct {
	Entry
	Size         int64
	Mtime, Ctime time.Time
	// AssumeUnchanged keeps git from looking at the file.
	AssumeUnchanged bool
}

// EncodeIndex returns entries, in any order, as a SHA-1 index file of
// version 2, as gitformat-index(5) describes it.
func EncodeIndex(entries []IndexEntry) ([]byte, error) {
	const (
		assumeValid = 0x8000
		maxLength   = 0x0fff
		alignment   = 8
	)
	sorted := make([]*IndexEntry, len(entries)) // Entries are slow to swap.
	for i := range entries {
		sorted[i] = &entries[i]
	}
	slices.SortFunc(sorted, func(a, b *IndexEntry) int { return strings.Compare(string(a.Path), string(b.Path)) })
	b := append(make([]byte, 0, 128*len(entries)), "DIRC\x00\x00\x00\x02"...)
	b = binary.BigEndian.AppendUint32(b, uint32(len(entries)))
	for _, e := range sorted {
		start := len(b)
		for _, field := range [...]int64{
			e.Ctime.Unix(), int64(e.Ctime.Nanosecond()), e.Mtime.Unix(), int64(e.Mtime.Nanosecond()),
			0, 0, int64(e.Mode), 0, 0, e.Size, // no device, inode, user or group
		} {
			b = binary.BigEndian.AppendUint32(b, uint32(field))
		}
		var err error
		if b, err = hex.AppendDecode(b, []byte(e.ID)); err != nil {
			return nil, fmt.Errorf("encode index entry %s: %w", e.Path.Display(), err)
		}
		flags := uint16(min(len(e.Path), maxLength))
		if e.AssumeUnchanged {
			flags |= assumeValid
		}
		b = append(binary.BigEndian.AppendUint16(b, flags), e.Path...)
		b = append(b, make([]byte, alignment-(len(b)-start)%alignment)...)
	}
	sum := sha1.Sum(b)
	return append(b, sum[:]...), nil
}
