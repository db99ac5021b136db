package report

import (
	"sort"
	"time"
)

const secondsInDay = 24 * 60 * 60

// day is a date, counted from 1970-01-01.
type day int32

// spans are the lengths that sums are kept for, each a multiple of the one before. A span starts
// on a day that its length divides. With them, a year is at most 30 sums a machine, and not 366.
var spans = [...]day{1, 7, 28}

func dayOf(at time.Time, zone *time.Location) day {
	year, month, date := at.In(zone).Date()
	return day(time.Date(year, month, date, 0, 0, 0, 0, time.UTC).Unix() / secondsInDay)
}

func (d day) String() string {
	return time.Unix(int64(d)*secondsInDay, 0).UTC().Format(time.DateOnly)
}

// endOfDay is the last microsecond of a moment's day. It searches, since in some zones a change of
// clocks skips or repeats midnight.
func endOfDay(at time.Time, zone *time.Location) time.Time {
	today, start := dayOf(at, zone), at.Unix()
	seconds := sort.Search(2*secondsInDay, func(n int) bool { return dayOf(time.Unix(start+int64(n), 0), zone) > today })
	return time.Unix(start+int64(seconds), 0).Add(-time.Microsecond)
}

type period struct{ first, span day }

// cover cuts first to last into the fewest periods that have sums while open is still being counted.
func cover(first, last, open day) (periods []period) {
	for first <= last {
		longest := spans[0]
		for _, span := range spans {
			if first%span == 0 && first+span <= min(last+1, open) {
				longest = span
			}
		}
		periods = append(periods, period{first, longest})
		first += longest
	}
	return periods
}
