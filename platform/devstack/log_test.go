package devstack

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLogSeesASplitLineAndKeepsOnlyItsEnd(t *testing.T) {
	log := newServerLog("is ready")
	for _, part := range []string{"it is re", "ady" + strings.Repeat("x", 2*tailBytes), "last words"} {
		_, err := io.WriteString(log, part)
		require.NoError(t, err)
	}
	select {
	case <-log.ready:
	default:
		require.Fail(t, "the line was missed")
	}
	require.Len(t, log.tail(), tailBytes)
	require.True(t, strings.HasSuffix(log.tail(), "last words"))
}
