package expr

import "time"

var clockFields = map[string]func(time.Time) int{
	"getFullYear":   time.Time.Year,
	"getMonth":      func(t time.Time) int { return int(t.Month()) - 1 },
	"getDate":       time.Time.Day,
	"getDayOfMonth": func(t time.Time) int { return t.Day() - 1 },
	"getDayOfWeek":  func(t time.Time) int { return int(t.Weekday()) },
	"getHours":      time.Time.Hour,
	"getMinutes":    time.Time.Minute,
}

// clock returns the operation for a call such as now.getHours("Europe/Paris"),
// or nil. It loads the zone now, so that evaluation reads no file.
func clock(n *node) operation {
	read, zone := clockFields[n.op], time.UTC
	if read == nil {
		return nil
	}
	if len(n.args) == 2 {
		name := n.args[1].value
		if name.k != kString || name.n == 0 || name.str() == "Local" {
			return nil
		}
		var err error
		if zone, err = time.LoadLocation(name.str()); err != nil { // cel-go also takes offsets
			return nil
		}
	}
	return func(_ *frame, x, _ value) value {
		if x.k != kTime {
			return value{}
		}
		return ofInt(int64(read(x.time().In(zone))))
	}
}
