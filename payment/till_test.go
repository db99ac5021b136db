package payment

import (
	"testing"

	"github.com/stretchr/testify/require"

	"vendloop/platform/postgres"
)

func TestARefundTakesAtMostWhatItsPaymentHasLeft(t *testing.T) {
	till := &Till{service: &Service{pg: &postgres.DB{}}}
	from := &Payment{State: Captured, Paid: 500}
	for _, want := range []int64{350, 150, 0} {
		require.Equal(t, want, till.Refund(from, Refund{Amount: 350}).Amount)
	}
	require.Len(t, till.refunds, 2, "a refund of nothing is not stored")
	require.EqualValues(t, 500, from.Owed())
}
