package sandbox

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"vendloop/payment"
	"vendloop/platform/ident"
)

func creditOf(charge payment.Charge, amount int64) payment.Credit {
	return payment.Credit{Number: ident.Random(), Payment: charge.ID, Amount: amount}
}

// refund asks for a refund, and checks that both the answer and a query give want.
func (tr *trial) refund(credit payment.Credit, want payment.RefundState) {
	tr.Helper()
	status, err := tr.client.Refund(tr.Context(), credit)
	require.NoError(tr, err)
	require.Equal(tr, want, status.State)
	require.Equal(tr, want, tr.queryRefund(credit))
}

func (tr *trial) queryRefund(credit payment.Credit) payment.RefundState {
	tr.Helper()
	status, err := tr.client.QueryRefund(tr.Context(), credit)
	require.NoError(tr, err)
	return status.State
}

func TestOneNumberPaysOnce(t *testing.T) {
	tr := startTrial(t)
	charge, _ := tr.paid("")
	other, _ := tr.paid("")
	credit := creditOf(charge, 100)
	require.Equal(t, payment.RefundAbsent, tr.queryRefund(credit))
	tr.refund(credit, payment.RefundSucceeded)
	tr.refund(credit, payment.RefundSucceeded)

	for _, changed := range []payment.Credit{
		{Number: credit.Number, Payment: charge.ID, Amount: 101},
		{Number: credit.Number, Payment: other.ID, Amount: 100},
	} {
		_, err := tr.client.Refund(t.Context(), changed)
		require.ErrorContains(t, err, "answered 409")
	}
	books := tr.books()
	require.Equal(t, Entry{ID: charge.ID.String(), Order: charge.Order.String(), Amount: price, State: "paid", Refunded: 100}, books.Payments[0])
	require.EqualValues(t, 2*price-100, books.Kept())
}

func TestRacingRefundsStopAtWhatWasReallyPaid(t *testing.T) {
	tr := startTrial(t)
	charge, _ := tr.paid("?amount=200")
	var refunds errgroup.Group
	for range 20 {
		refunds.Go(func() error {
			_, err := tr.client.Refund(t.Context(), creditOf(charge, 50))
			return err
		})
	}
	require.NoError(t, refunds.Wait())
	require.EqualValues(t, 200, tr.books().Payments[0].Refunded)
}

func TestRefundOfNoMoneyFailsForGood(t *testing.T) {
	tr := startTrial(t)
	tr.refund(creditOf(tr.charge(), 1), payment.RefundFailed)

	charge, payURL := tr.open()
	early := creditOf(charge, 1)
	tr.refund(early, payment.RefundFailed)
	tr.post(payURL, http.StatusOK)
	tr.refund(early, payment.RefundFailed)
}

func TestPendingRefundsSettleByTheNewMode(t *testing.T) {
	for _, c := range []struct {
		mode string
		want payment.RefundState
		kept int64
	}{
		{"succeed", payment.RefundSucceeded, 50},
		{"lose", payment.RefundSucceeded, 50},
		{"fail", payment.RefundFailed, price},
		{"pending", payment.RefundPending, price},
	} {
		t.Run(c.mode, func(t *testing.T) {
			tr := startTrial(t)
			charge, payURL := tr.paid("?refunds=pending")
			tr.post(payURL, http.StatusOK) // paying again keeps the mode
			first, second := creditOf(charge, 100), creditOf(charge, 200)
			tr.refund(first, payment.RefundPending)
			tr.refund(second, payment.RefundPending)
			tr.refund(creditOf(charge, 51), payment.RefundFailed)
			require.EqualValues(t, price, tr.books().Kept())

			for range 2 {
				tr.post(payURL+"/refunds?mode="+c.mode, http.StatusOK)
				tr.refund(first, c.want)
				tr.refund(second, c.want)
				require.Equal(t, c.kept, tr.books().Kept())
			}
		})
	}
}

func TestFailedRefundNeedsANewNumber(t *testing.T) {
	tr := startTrial(t)
	charge, payURL := tr.paid("?refunds=fail")
	credit := creditOf(charge, price)
	tr.refund(credit, payment.RefundFailed)
	tr.post(payURL+"/refunds?mode=succeed", http.StatusOK)
	tr.refund(credit, payment.RefundFailed)
	tr.refund(creditOf(charge, price), payment.RefundSucceeded)
	require.Zero(t, tr.books().Kept())
}

func TestLostAnswerHidesASuccess(t *testing.T) {
	tr := startTrial(t)
	charge, _ := tr.paid("?refunds=lose")
	credit := creditOf(charge, 100)
	_, err := tr.client.Refund(t.Context(), credit)
	require.ErrorContains(t, err, "answered 500")
	require.Equal(t, payment.RefundSucceeded, tr.queryRefund(credit))
	tr.refund(credit, payment.RefundSucceeded)
	require.EqualValues(t, price-100, tr.books().Kept())
}

func TestRefusedRefundsLeaveNoTrace(t *testing.T) {
	tr := startTrial(t, func(s *Server) { s.ledger.maxRefunds = 1 })
	charge, _ := tr.paid("")
	first := creditOf(charge, 1)
	tr.refund(first, payment.RefundSucceeded)
	for want, credit := range map[string]payment.Credit{
		"answered 400: amount": creditOf(charge, -1),
		"answered 400: number": {Payment: charge.ID, Amount: 1},
		"answered 503":         creditOf(charge, 1),
	} {
		_, err := tr.client.Refund(t.Context(), credit)
		require.ErrorContains(t, err, want)
		require.Equal(t, payment.RefundAbsent, tr.queryRefund(credit))
	}
	tr.refund(first, payment.RefundSucceeded)
}
