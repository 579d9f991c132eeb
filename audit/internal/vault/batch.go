package vault

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
)

// A batch is the id of its first entry, its records, and a GMAC of both. A record is
//
//	length of the entry     2 bytes
//	entry
//	length of what follows  4 bytes; 0 if there is no content
//	id, then under AES-GCM: salt, content
//
// Callers write records in clear text with room for what is missing, and Seal
// does the cryptography later, off their path.

var blank [hashText]byte

// Begin starts a record, whose entry the caller appends without its last brace.
func Begin(batch []byte, id *[idSize]byte) (_ []byte, entry int) {
	if len(batch) == 0 {
		batch = append(batch, id[:]...)
	}
	return append(batch, 0, 0), len(batch) + 2
}

// Finish ends the entry that Begin started, and its record. Unless content is
// nil, it is called to append the content.
func Finish(b []byte, entry int, id *[idSize]byte, content func([]byte) []byte) []byte {
	if content == nil {
		b = append(b, "}\x00\x00\x00\x00"...)
		binary.BigEndian.PutUint16(b[entry-2:], uint16(len(b)-4-entry))
		return b
	}
	b = append(append(append(b, keptField...), blank[:]...), keptEnd+"\x00\x00\x00\x00"...)
	sealed := len(b)
	b = append(append(b, id[:]...), blank[:saltSize]...)
	b = append(content(b), blank[:tagSize]...)
	binary.BigEndian.PutUint16(b[entry-2:], uint16(sealed-4-entry))
	binary.BigEndian.PutUint32(b[sealed-4:], uint32(len(b)-sealed))
	return b
}

// Seal binds and encrypts the content of a batch in place, and appends the tag.
func (v *Vault) Seal(batch []byte) []byte {
	for records := batch[idSize:]; len(records) > 0; {
		var entry, sealed []byte
		if entry, sealed, records, _ = cut(records); len(sealed) == 0 {
			continue
		}
		plain := sealed[idSize : len(sealed)-tagSize]
		if len(v.salts) == 0 {
			v.salts = make([]byte, 256*saltSize)
			rand.Read(v.salts)
		}
		v.salts = v.salts[copy(plain, v.salts[:saltSize]):]
		bind(Binding(entry), plain)
		v.use(sealed, forContent)
		v.aead.Seal(plain[:0], v.nonce[:], plain, nil)
	}
	v.use(batch, forBatch)
	return v.aead.Seal(batch, v.nonce[:], nil, batch)
}

// Authentic reports whether a holder of the secret wrote the batch.
func (v *Vault) Authentic(batch []byte) bool {
	if len(batch) < idSize+tagSize {
		return false
	}
	v.use(batch, forBatch)
	end := len(batch) - tagSize
	_, err := v.aead.Open(nil, v.nonce[:], batch[end:], batch[:end])
	return err == nil
}

// ErrBatch is the error for a batch that cannot be parsed.
var ErrBatch = errors.New("a batch is malformed")

// Records calls fn with each entry of a sealed batch, and its encrypted content.
func Records(batch []byte, fn func(entry, sealed []byte) error) error {
	if len(batch) < idSize+tagSize {
		return ErrBatch
	}
	for records := batch[idSize : len(batch)-tagSize]; len(records) > 0; {
		entry, sealed, rest, ok := cut(records)
		if !ok {
			return ErrBatch
		}
		if err := fn(entry, sealed); err != nil {
			return err
		}
		records = rest
	}
	return nil
}

func cut(b []byte) (entry, sealed, rest []byte, ok bool) {
	if len(b) < 2 {
		return nil, nil, nil, false
	}
	end := 2 + int(binary.BigEndian.Uint16(b))
	if len(b) < end+4 {
		return nil, nil, nil, false
	}
	n, rest := binary.BigEndian.Uint32(b[end:]), b[end+4:]
	if uint64(n) > uint64(len(rest)) {
		return nil, nil, nil, false
	}
	return b[2:end], rest[:n], rest[n:], true
}
