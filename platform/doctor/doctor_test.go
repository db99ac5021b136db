package doctor

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAClockIsJudgedApartFromTheTimeThatAskingTook(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		asked := time.Now().Add(-10 * time.Second)
		for offset, want := range map[time.Duration]Verdict{-9 * time.Second: Good, -13 * time.Second: Doubtful, 3 * time.Second: Doubtful, time.Minute: Bad, -time.Minute: Bad} {
			require.Equal(t, want, Clock(time.Now().Add(offset), asked).Verdict, offset)
		}
	})
}
