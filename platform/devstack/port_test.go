package devstack

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPortsAvoidTheEphemeralRange(t *testing.T) {
	for ephemeral, want := range map[portRange]portRange{
		{32768, 60999}: {12000, 32767},
		{1024, 60999}:  {61000, 65535},
		{1024, 4999}:   {12000, 65535},
		{1024, 65535}:  {12000, 65535},
	} {
		require.Equal(t, want, outside(ephemeral), "outside %v", ephemeral)
	}
}
