package stock

import "context"

// ReservationCounts is how many reservations are in each status.
type ReservationCounts struct {
	Held     int64 `json:"held"`
	Deducted int64 `json:"deducted"`
	Released int64 `json:"released"`
	Failed   int64 `json:"failed"`
}

func (s *slot) tally(status string, change int64) {
	switch status {
	case held:
		s.ReservationsHeld += change
	case deducted:
		s.ReservationsDeducted += change
	case released:
		s.ReservationsReleased += change
	case failed:
		s.ReservationsFailed += change
	}
}

// CountReservations adds up the slots' own counts, so its cost does not grow with history.
func (s *Store) CountReservations(ctx context.Context) (ReservationCounts, error) {
	row, err := s.q.CountReservations(ctx, s.pg)
	return ReservationCounts(row), err
}
