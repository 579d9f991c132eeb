package session

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// Remembered values have a form of their own, because JSON would bring the
// double 2.0 back as an integer, and rules can tell the two apart.
const (
	tagNull byte = iota
	tagFalse
	tagTrue
	tagInt
	tagUint
	tagFloat
	tagString
	tagList
	tagObject
)

var errDamaged = errors.New("the stored session is damaged")

func (v *value) encode() ([]byte, error) {
	return appendData(appendString(appendString(nil, v.name), v.key), v.data)
}

func appendString(b []byte, s string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}

func appendData(b []byte, data any) (_ []byte, err error) {
	switch data := data.(type) {
	case nil:
		b = append(b, tagNull)
	case bool:
		if b = append(b, tagFalse); data {
			b[len(b)-1] = tagTrue
		}
	case int64:
		b = binary.AppendUvarint(append(b, tagInt), uint64(data))
	case uint64:
		b = binary.AppendUvarint(append(b, tagUint), data)
	case float64:
		b = binary.AppendUvarint(append(b, tagFloat), math.Float64bits(data))
	case string:
		b = appendString(append(b, tagString), data)
	case []any:
		b = binary.AppendUvarint(append(b, tagList), uint64(len(data)))
		for _, item := range data {
			if b, err = appendData(b, item); err != nil {
				return nil, err
			}
		}
	case map[string]any:
		b = binary.AppendUvarint(append(b, tagObject), uint64(len(data)))
		for key, item := range data {
			if b, err = appendData(appendString(b, key), item); err != nil {
				return nil, err
			}
		}
	default:
		return nil, fmt.Errorf("a %T is no JSON value", data)
	}
	return b, nil
}

func decodeValue(b []byte) (value, error) {
	d := decoder{rest: b, failed: len(b) > maxValueSize}
	v := value{valueKey: valueKey{d.string(), d.string()}, data: d.data(), size: len(b)}
	if d.failed || len(d.rest) > 0 {
		return value{}, errDamaged
	}
	return v, nil
}

// A decoder returns zero values once it has failed.
type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) number() uint64 {
	x, n := binary.Uvarint(d.rest)
	if d.failed = d.failed || n <= 0; d.failed {
		return 0
	}
	d.rest = d.rest[n:]
	return x
}

func (d *decoder) string() string {
	n := d.number()
	if d.failed = d.failed || n > uint64(len(d.rest)); d.failed {
		return ""
	}
	s := string(d.rest[:n])
	d.rest = d.rest[n:]
	return s
}

func (d *decoder) data() any {
	switch tag := byte(d.number()); tag {
	case tagNull:
	case tagFalse, tagTrue:
		return tag == tagTrue
	case tagInt:
		return int64(d.number())
	case tagUint:
		return d.number()
	case tagFloat:
		return math.Float64frombits(d.number())
	case tagString:
		return d.string()
	case tagList:
		list := []any{}
		for n := d.number(); n > 0 && !d.failed; n-- {
			list = append(list, d.data())
		}
		return list
	case tagObject:
		object := map[string]any{}
		for n := d.number(); n > 0 && !d.failed; n-- {
			key := d.string()
			object[key] = d.data()
		}
		return object
	default:
		d.failed = true
	}
	return nil
}
