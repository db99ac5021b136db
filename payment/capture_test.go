package payment

import (
	"context"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

// credulous takes every callback as its notice. The sandbox's client would refuse these by itself.
type credulous struct {
	Provider
	notice Notice
}

func (c credulous) Verify(context.Context, http.Header, []byte) (Notice, error) { return c.notice, nil }

func TestACaptureOfNoMoneyIsRefusedWhicheverProviderVouchesForIt(t *testing.T) {
	for _, amount := range []int64{0, -350} {
		provider := credulous{notice: Notice{Status: Status{State: Captured, Amount: amount}}}
		_, err := new(Service).takeCallback(t.Context(), provider, nil, nil)
		require.ErrorIs(t, err, ErrUnverified)
	}
}
