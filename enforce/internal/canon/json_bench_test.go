package canon

import (
	"encoding/json"
	"strings"
	"testing"
)

func BenchmarkArgs(b *testing.B) {
	filled := func(open, item, end string) string {
		return open + strings.Repeat(item, (MaxJSONSize-len(open)-len(end))/len(item)) + end
	}
	for _, c := range [][2]string{
		{"small", `{"amount":731,"path":"/data/team1/report-482.txt"}`},
		{"prose", filled(`{"text":"`, "The order was shipped on Monday. ", `"}`)},
		{"code", filled(`{"text":"`, `\tif err != nil {\n\t\treturn fmt.Errorf(\"é: %w\", err)\n`, `"}`)},
		{"numbers", filled(`{"list":[`, `12345,`, `0]}`)},
		{"records", filled(`{"list":[`, `{"id":"A-1001","amount":12.5,"paid":true},`, `0]}`)},
	} {
		args := any(json.RawMessage(c[1]))
		b.Run(c[0], func(b *testing.B) {
			b.ReportAllocs()
			b.SetBytes(int64(len(c[1])))
			for b.Loop() {
				_, values, err := Args(args)
				if err != nil {
					b.Fatal(err)
				}
				Hash("tool", values)
			}
		})
	}
}
