package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// A call is a line as for "stilegate eval".
type call struct {
	Tool string
	Args map[string]any
}

// readCalls reads every .jsonl file in a folder.
func readCalls(dir string) (calls []call, err error) {
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("the folder of calls: %w", err)
	}
	for _, file := range files {
		if !strings.EqualFold(filepath.Ext(file.Name()), ".jsonl") {
			continue
		}
		path := filepath.Join(dir, file.Name())
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		for i, line := range bytes.Split(bytes.TrimPrefix(data, []byte("\ufeff")), []byte("\n")) {
			if len(bytes.TrimSpace(line)) == 0 {
				continue
			}
			c, err := parseCall(line)
			if err != nil {
				return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
			}
			calls = append(calls, c)
		}
	}
	if len(calls) == 0 {
		return nil, fmt.Errorf("%s holds no .jsonl file with a call", dir)
	}
	return calls, nil
}

func parseCall(line []byte) (c call, err error) {
	if err = json.Unmarshal(line, &c); err == nil && c.Tool == "" {
		err = errors.New(`the line has no "tool"`)
	}
	return c, err
}

// shapes are the generated calls. # is a digit, @ a capital, <a|b> a choice, and
// «x» one to three of x.
var shapes = []string{
	`"get_reservation_details","args":{"reservation_id":"@@#@@@"}`,
	`"get_order_details","args":{"order_id":"<\u0023|\u0023|\u0023|>W#######"}`,
	`"get_user_details","args":{"user_id":"<ada_byron|alan_kay|grace_hopper>_####"}`,
	`"search_direct_flight","args":{"origin":"@@@","destination":"@@@","date":"2027-0<3|4|5>-1#"}`,
	`"book_reservation","args":{"user_id":"ada_byron_####","cabin":"<economy|business|basic_economy>","total_baggages":<0|1|2|3>,` +
		`"flights":[«{"flight_number":"HAT###","date":"2027-05-2#"}»],"passengers":[«{"first_name":"Ada","last_name":"Byron","dob":"19##-04-05"}»],` +
		`"payment_methods":[«{"payment_id":"<certificate|credit_card|gift_card|gift_card>_#######","amount":1##}»]}`,
	`"update_reservation_flights","args":{"reservation_id":"@@#@@@","cabin":"economy","flights":[«{"flight_number":"HAT###","date":"2027-05-2#"}»],` +
		`"payment_id":"<credit_card|credit_card|gift_card|certificate>_#######"}`,
	`"<modify_pending_order_items|exchange_delivered_order_items>","args":{"order_id":"\u0023W#######","item_ids":["##########","##########"],` +
		`"new_item_ids":["##########","##########"],"payment_method_id":"<paypal|credit_card|gift_card>_#######"}`,
	`"return_delivered_order_items","args":{"order_id":"\u0023W#######","item_ids":[«"##########"»],"payment_method_id":"paypal_#######"}`,
	`"cancel_pending_order","args":{"order_id":"\u0023W#######","reason":"<no longer needed|ordered by mistake|no longer needed|too dear>"}`,
	`"calculate","args":{"expression":"(1## + 2##) * <2|3> - 1#.5"}`,
	`"think","args":{"thought":"The <flight|order> costs 1## dollars, so I should <ask for|confirm> the means of payment before I change anything."}`,
	`"<get_weather|find_events|find_movies>","args":{"location":"<Oslo|Lima|Perth>","date":"2027-03-1#"}`,
	`"place_order","args":{"order_type":"<Buy|Sell>","symbol":"@@@@","price":1##.5,"amount":<1|5|20>##}`,
	`"requests.get","args":{"url":"<https|https|http>://example.com/reports/###.json"}`,
}

var (
	repeated = regexp.MustCompile(`«.*?»`)
	varied   = regexp.MustCompile(`[#@]|<.*?>`)
)

func generatedCalls() []call {
	r, calls := seeded(), make([]call, variety)
	for i := range calls {
		text := repeated.ReplaceAllStringFunc(shapes[r.IntN(len(shapes))], func(item string) string {
			return strings.Repeat(","+strings.Trim(item, "«»"), 1+r.IntN(3))[1:]
		})
		text = varied.ReplaceAllStringFunc(text, func(mark string) string {
			switch mark {
			case "#":
				return string('0' + r.Int32N(10))
			case "@":
				return string('A' + r.Int32N(26))
			}
			choices := strings.Split(strings.Trim(mark, "<>"), "|")
			return choices[r.IntN(len(choices))]
		})
		calls[i] = must(parseCall([]byte(`{"tool":` + text + `}`)))
	}
	return calls
}
