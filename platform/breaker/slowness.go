package breaker

import "time"

const (
	slowFor = 3 * time.Second
	// The 95th percentile is above a threshold just when more than one call in 20 is.
	slowOneIn = 20
	span      = time.Second
)

// slowness follows, second by second, whether the calls' 95th percentile is above the threshold.
type slowness struct {
	// The second that is being counted.
	from        time.Time
	calls, slow int
	firstSlow   time.Time
	// When the unbroken run of slow seconds before it began, if there is one.
	since   time.Time
	lastEnd time.Time
}

// observe counts a call, and reports whether it is slow and the run has lasted long enough.
func (s *slowness) observe(start, end time.Time, slow bool) bool {
	if start.Sub(s.lastEnd) > span {
		*s = slowness{from: end} // nothing is known of a pause
	}
	if end.Sub(s.from) >= span {
		if s.slow*slowOneIn <= s.calls {
			s.since = time.Time{}
		} else if s.since.IsZero() {
			s.since = s.firstSlow
		}
		s.from, s.calls, s.slow = end, 0, 0
	}
	s.lastEnd = end
	s.calls++
	if !slow {
		return false
	}
	if s.slow++; s.slow == 1 {
		s.firstSlow = start
	}
	return !s.since.IsZero() && end.Sub(s.since) >= slowFor && s.slow*slowOneIn > s.calls
}
