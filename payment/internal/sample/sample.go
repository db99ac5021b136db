// Package sample reads the providers' own test vectors, which are kept beside the project.
package sample

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

// Read decodes one for a provider's package, and skips the test if it is not there.
func Read[Vector any](t *testing.T, name string) (vector Vector) {
	t.Helper()
	text, err := os.ReadFile("../../../shared/samples/payments/" + name)
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("the providers' samples are not in ../shared/samples")
	}
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &vector))
	return vector
}
