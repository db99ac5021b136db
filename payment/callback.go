package payment

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"vendloop/platform/ident"
)

// What became of a callback, as its counter's label.
const (
	stored    = "stored"
	ignored   = "ignored"
	stray     = "stray"
	forged    = "forged"
	stale     = "stale"
	foreign   = "foreign"
	malformed = "malformed"
	notStored = "not_stored"
)

var callbackResults = []string{stored, ignored, stray, forged, stale, foreign, malformed, notStored}

// Callback verifies and stores what a provider has sent. It returns after the commit.
func (s *Service) Callback(ctx context.Context, provider Provider, header http.Header, body []byte) error {
	result, err := s.takeCallback(ctx, provider, header, body)
	switch {
	case errors.Is(err, ErrForged):
		result = forged
	case errors.Is(err, ErrStale):
		result = stale
	case errors.Is(err, ErrForeign):
		result = foreign
	case errors.Is(err, ErrUnverified):
		result = malformed
	case err != nil:
		result = notStored
	}
	s.callbacks.WithLabelValues(provider.Name(), result).Inc()
	return err
}

func (s *Service) takeCallback(ctx context.Context, provider Provider, header http.Header, body []byte) (result string, err error) {
	notice, err := provider.Verify(ctx, header, body)
	switch {
	case err != nil:
		return "", err
	case notice.Refund != "":
		return s.takeRefundNotice(ctx, provider.Name(), notice.Refund, body)
	case notice.Status.State != Captured && notice.Status.State != Closed:
		return ignored, nil
	case notice.Status.State == Captured && notice.Status.Amount <= 0:
		return "", fmt.Errorf("%w: a capture of %d", ErrUnverified, notice.Status.Amount)
	}
	r := &report{provider: provider.Name(), status: notice.Status}
	if r.payment, err = ident.Parse(notice.Payment); err != nil {
		r.stray = true
	} else if err := s.reports.Do(ctx, r); err != nil {
		return "", err
	}
	switch {
	case !r.stray:
		return stored, nil
	case notice.Status.State == Captured:
		return stray, s.storeStray(ctx, provider.Name(), notice)
	default:
		return ignored, nil
	}
}

// takeRefundNotice ignores a refund that vendloop did not make. The day's statement reports it.
func (s *Service) takeRefundNotice(ctx context.Context, provider, refund string, body []byte) (result string, err error) {
	number, err := ident.Parse(refund)
	if err != nil {
		return ignored, nil
	}
	known, err := s.recheckRefund(ctx, provider, number, ident.Derive(string(body)))
	if !known {
		return ignored, err
	}
	return stored, err
}
