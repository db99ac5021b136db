package device

import (
	"encoding/json"
	"errors"
	"math"
)

// field is a part of a message that is left out if it cannot be read, so that the rest still counts.
type field[T any] struct {
	given      *T
	unreadable bool
}

// UnmarshalJSON implements json.Unmarshaler.
func (f *field[T]) UnmarshalJSON(text []byte) error {
	*f = field[T]{}
	if json.Unmarshal(text, &f.given) != nil {
		*f = field[T]{unreadable: true}
	}
	return nil
}

func (f field[T]) orZero() (value T) { return valueOr(f.given, value) }

// whole is an integer as JSON Schema has it: 350, 350.0 or 3.5e2.
type whole int64

// Above this, a float64 skips integers.
const maxExactFloat = 1 << 53

var errNotWhole = errors.New("not a whole number")

// UnmarshalJSON implements json.Unmarshaler.
func (w *whole) UnmarshalJSON(text []byte) error {
	if json.Unmarshal(text, (*int64)(w)) == nil {
		return nil
	}
	var number float64
	if json.Unmarshal(text, &number) != nil || number != math.Trunc(number) || math.Abs(number) > maxExactFloat {
		return errNotWhole
	}
	*w = whole(number)
	return nil
}

func valueOr[T any](value *T, otherwise T) T {
	if value == nil {
		return otherwise
	}
	return *value
}
