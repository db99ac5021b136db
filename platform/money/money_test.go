package money

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestParseReadsWhatFormatWrites(t *testing.T) {
	require.Equal(t, []string{"3.50", "-0.04", "0.005", "500"}, []string{Format(350, 2), Format(-4, 2), Format(5, 3), Format(500, 0)})
	random := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		amount, decimals := (random.Int64N(2e11)-1e11)>>random.IntN(37), random.IntN(6)
		got, err := Parse(Format(amount, decimals), decimals)
		require.NoError(t, err)
		require.Equal(t, amount, got)
	}
}

func TestTypedAmounts(t *testing.T) {
	for text, want := range map[string]int64{
		"0.01000": 1, "45.0": 4500, ".5": 50, "3": 300, "¥3.50": 350, "3,50 €": 350, "0,01000": 1, "0,010": 1, "(3.50)": -350, "−3.50": -350,
		"1,234.50": 123450, "1.234,50": 123450, "1 234,50": 123450, "1,234,567": 123456700, "+3.5": 350, "1'234'567.5": 123456750,
	} {
		got, err := ParseTyped(text, 2)
		require.NoError(t, err, text)
		require.Equal(t, want, got, text)
	}
	for text, want := range map[string]string{
		"": "not an amount", "-": "not an amount", "1e3": "not an amount", "1.2.3": "not an amount", "1x1": "not an amount", "--1": "not an amount",
		"3€50": "not an amount", "3 50": "not an amount", "3元5": "not an amount", "3+1": "not an amount",
		"1,234": "comma", "1.234": "decimals", "99999999999999999999": "too large",
	} {
		_, err := ParseTyped(text, 2)
		require.ErrorContains(t, err, want, text)
	}
}

func TestDecimalsAreThoseOfISO4217(t *testing.T) {
	for code, want := range map[string]int{"cny": 2, "JPY": 0, "KWD": 3, "IDR": 2} {
		got, known := Decimals(code)
		require.True(t, known)
		require.Equal(t, want, got, code)
	}
	_, known := Decimals("=A1")
	require.False(t, known)
}
