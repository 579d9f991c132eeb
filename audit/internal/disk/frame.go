package disk

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
)

// A segment of the journal is a run of frames, then zeros. A frame is a header
// and a batch. The header holds, in little-endian order:
//
//	magic, with the format's version   4 bytes
//	CRC-32C of all that follows it     4
//	length of the batch                4
//	number of entries                  4
//	index of the first entry           8
//	index below which all was durable  8
const (
	magic      = "SGJ1"
	headerSize = 32
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type frame struct {
	first, n, durable int64
	batch             []byte
}

func (f frame) appendHeader(b []byte) []byte {
	at := len(b)
	b = append(b, magic+"\x00\x00\x00\x00"...)
	b = binary.LittleEndian.AppendUint32(b, uint32(len(f.batch)))
	b = binary.LittleEndian.AppendUint32(b, uint32(f.n))
	b = binary.LittleEndian.AppendUint64(b, uint64(f.first))
	b = binary.LittleEndian.AppendUint64(b, uint64(f.durable))
	binary.LittleEndian.PutUint32(b[at+4:], crc32.Update(crc32.Checksum(b[at+8:], castagnoli), castagnoli, f.batch))
	return b
}

// frameSize returns the size that a header claims for its frame, or 0.
func frameSize(b []byte) int64 {
	if len(b) < headerSize || string(b[:4]) != magic {
		return 0
	}
	return headerSize + int64(binary.LittleEndian.Uint32(b[8:]))
}

// parseFrame reads the frame at the start of b, if a whole one is there.
func parseFrame(b []byte) (frame, bool) {
	size := frameSize(b)
	if size == 0 || size > int64(len(b)) || binary.LittleEndian.Uint32(b[4:]) != crc32.Checksum(b[8:size], castagnoli) {
		return frame{}, false
	}
	return frame{
		n:       int64(binary.LittleEndian.Uint32(b[12:])),
		first:   int64(binary.LittleEndian.Uint64(b[16:])),
		durable: int64(binary.LittleEndian.Uint64(b[24:])),
		batch:   b[headerSize:size:size],
	}, true
}

// scan calls fn with the frames of a segment that starts at index next, and
// returns the offset and the index at which they end.
//
// A bad frame is a torn write and ends the segment, unless a later frame says
// that it was durable. Then it was damaged afterwards: scan goes on past it, so
// that nothing more is lost and whoever needs its entries sees the gap.
func scan(data []byte, next int64, fn func(frame) error) (offset int, end int64, err error) {
	for {
		f, ok := parseFrame(data[offset:])
		if !ok || f.first != next {
			skip, ok := pastDamage(data[offset:], next)
			if !ok {
				return offset, next, nil
			}
			offset += skip
			f, _ = parseFrame(data[offset:])
		}
		if err := fn(f); err != nil {
			return offset, next, err
		}
		offset, next = offset+headerSize+len(f.batch), f.first+f.n
	}
}

// pastDamage returns the offset of the first good frame in data, and whether
// any frame there says that index was durable.
func pastDamage(data []byte, index int64) (first int, damaged bool) {
	first = -1
	for at := 0; ; at++ {
		i := bytes.Index(data[at:], []byte(magic))
		if i < 0 {
			return 0, false
		}
		at += i
		if f, ok := parseFrame(data[at:]); ok && f.first > index {
			if first < 0 {
				first = at
			}
			if f.durable > index {
				return first, true
			}
		}
	}
}
