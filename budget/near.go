package budget

import "context"

// NearPercent is the part of a cap past which [Ledger.Near] is told.
const NearPercent = 80

// nears reports whether a loaded job crosses the mark with its debt and so much
// more. Only one transaction sees that, however many processes spend.
func (j *job) nears(more units) bool {
	mark := j.cap.minus(j.cap.over(100 / (100 - NearPercent)))
	return j.used.minus(j.held.owed.amount).less(mark) && !j.used.plus(more).less(mark)
}

func (l *Ledger) warn(ctx context.Context, written []*job) {
	for _, j := range written {
		if j.near && j.c.of != nil && l.Near != nil {
			l.Near(ctx, j.c.of, j.c.owner)
		}
	}
}
