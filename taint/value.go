package taint

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"unsafe"

	"github.com/stilegate/stilegate/verdict"
)

// leastNumber is the least number with minSecret digits.
const leastNumber = 100_000

// textOf returns the text of a value that is no list or object, for reading
// only. A number's digits are written to room, and a short one has no text.
func textOf(v any, room []byte) []byte {
	switch v := v.(type) {
	case nil, bool:
		return nil
	case string:
		return bytesOf(v)
	case verdict.Unknown:
		return bytesOf(v.Text)
	case []byte:
		return v
	case int64:
		if -leastNumber < v && v < leastNumber {
			return nil
		}
		return strconv.AppendInt(room, v, 10)
	case float64:
		if math.Abs(v) < leastNumber {
			return nil
		}
		return strconv.AppendFloat(room, v, 'f', -1, 64)
	}
	if text, err := json.Marshal(v); err == nil {
		return text
	}
	return fmt.Append(nil, v)
}

func bytesOf(s string) []byte {
	return unsafe.Slice(unsafe.StringData(s), len(s))
}
