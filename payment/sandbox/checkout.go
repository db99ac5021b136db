package sandbox

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/go-chi/chi/v5"

	"vendloop/payment"
	"vendloop/platform/ident"
)

func (s *Server) getPage(w http.ResponseWriter, r *http.Request) {
	b, err := s.find(r)
	s.render(w, b, err)
}

func (s *Server) postPay(w http.ResponseWriter, r *http.Request) {
	b, err := s.pay(r)
	if strings.Contains(r.Header.Get("Accept"), "text/html") {
		s.render(w, b, err)
		return
	}
	answer(w, b.entry(), err)
}

func (s *Server) postRefundMode(w http.ResponseWriter, r *http.Request) {
	b, err := s.setRefundMode(r)
	answer(w, b.entry(), err)
}

func (s *Server) find(r *http.Request) (bill, error) {
	b := s.ledger.find(paymentID(r))
	if b.state == payment.Absent {
		return bill{}, noSuchPayment()
	}
	return b, nil
}

func (s *Server) pay(r *http.Request) (bill, error) {
	t, err := parseTrouble(r.URL.RawQuery)
	if err != nil {
		return bill{}, err
	}
	return s.ledger.pay(paymentID(r), t, func(paid bill) error {
		if t.callbacks == 0 {
			return nil
		}
		body, err := json.Marshal(notice{Merchant: merchant, Payment: paid.id.String(), statusReply: paid.status()})
		if err != nil {
			return err
		}
		return s.courier.add(&callback{url: paid.callbackURL.Value(), id: paid.reference(), body: body}, t.callbacks, t.delay)
	})
}

func (s *Server) setRefundMode(r *http.Request) (bill, error) {
	query, err := parseQuery(r.URL.RawQuery, "mode")
	if err != nil {
		return bill{}, err
	}
	mode, err := parseRefundMode(query, "mode")
	if err != nil {
		return bill{}, err
	}
	return s.ledger.setRefundMode(paymentID(r), mode)
}

// paymentID reads the id in a pay URL. A malformed one gives the zero ID, which no payment has.
func paymentID(r *http.Request) ident.ID {
	id, err := ident.Parse(chi.URLParam(r, "id"))
	if err != nil {
		return ident.ID{}
	}
	return id
}
