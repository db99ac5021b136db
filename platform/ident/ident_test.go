package ident_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"vendloop/platform/ident"
	"vendloop/platform/refusal"
)

// Providers and machines know refunds and commands by derived ids. A release that derived others would repeat them.
func TestADerivedIDNeverChanges(t *testing.T) {
	// printf '\x06refund\x01x' | sha256sum | cut -c-32
	require.Equal(t, "0b2f23303f86597996792b84f2729efa", ident.Derive("refund", "x").String())
	require.NotEqual(t, ident.Derive("ab", "c"), ident.Derive("a", "bc"))
	require.NotEqual(t, ident.Derive("a"), ident.Derive("a", ""))
}

func TestAnIDSurvivesTextAndPostgresAndSortsAsItsText(t *testing.T) {
	ids := rapid.Map(rapid.SliceOfN(rapid.Byte(), 16, 16), func(b []byte) ident.ID { return ident.ID(b) })
	rapid.Check(t, func(t *rapid.T) {
		id, other := ids.Draw(t, "id"), ids.Draw(t, "other")
		require.Equal(t, strings.Compare(id.String(), other.String()), ident.Compare(id, other))
		parsed, err := ident.Parse(id.String())
		require.NoError(t, err)
		require.Equal(t, id, parsed)
		stored, err := id.UUIDValue()
		require.NoError(t, err)
		require.NoError(t, other.ScanUUID(stored))
		require.Equal(t, id, other)
	})
	null, err := ident.ID{}.UUIDValue()
	require.NoError(t, err)
	require.False(t, null.Valid)
}

func TestOnlyThirtyTwoHexDigitsAreAnID(t *testing.T) {
	for _, text := range []string{"", strings.Repeat("a", 30), strings.Repeat("a", 34), strings.Repeat("g", 32), strings.Repeat("a", 31) + "g"} {
		id, err := ident.Parse(text)
		require.Error(t, err, text)
		require.Zero(t, id, text)
	}
}

func TestANameIsSafeInATopicAKeyAndAURL(t *testing.T) {
	for _, name := range []string{"A1", "010", "1-1", "lobby_2.left", strings.Repeat("m", 64)} {
		require.NoError(t, ident.CheckName("slot", name))
	}
	for _, name := range []string{"", "..", "-a", "a/b", "a+", "a#", "$SYS", "a{b}", "a:b", "a b", "a\x00", "大堂", strings.Repeat("m", 65)} {
		require.True(t, refusal.Is(ident.CheckName("slot", name), refusal.Invalid), "%q", name)
	}
}

func TestTextIsOneLineOfAtMostTwoHundredCharacters(t *testing.T) {
	require.NoError(t, ident.CheckText("name", strings.Repeat("水", 200)), "characters count, not bytes")
	require.NoError(t, ident.CheckOptionalText("site", ""))
	for _, text := range []string{"", " \u3000", "a\nb", "a\x00", "a\xff", strings.Repeat("x", 201)} {
		require.True(t, refusal.Is(ident.CheckText("name", text), refusal.Invalid), "%q", text)
	}
}

func TestPrintableMakesAnyBytesStorableAndLeavesGoodTextAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		piece := rapid.OneOf(rapid.String(), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }))
		text := strings.Repeat(piece.Draw(t, "piece"), rapid.IntRange(1, 100).Draw(t, "times"))
		require.NoError(t, ident.CheckOptionalText("fault", ident.Printable(text)))
		if ident.CheckOptionalText("fault", text) == nil {
			require.Equal(t, text, ident.Printable(text))
		}
	})
}

func TestAnIdempotencyKeyIsRequiredAndBounded(t *testing.T) {
	require.NoError(t, ident.CheckKey(strings.Repeat("k", 255)))
	require.True(t, refusal.Is(ident.CheckKey(""), refusal.KeyRequired))
	require.True(t, refusal.Is(ident.CheckKey(strings.Repeat("k", 256)), refusal.Invalid))
}
