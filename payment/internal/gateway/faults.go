package gateway

import (
	"errors"
	"fmt"
	"strings"
)

// Faults gathers all that is wrong with a configuration, so that one run names it all.
type Faults struct{ all []error }

// Add notes a flag's error, if there is one.
func (f *Faults) Add(flag string, err error) {
	if err != nil {
		f.all = append(f.all, fmt.Errorf("%s %w", flag, err))
	}
}

// Unless notes a complaint about a flag, unless it is sound.
func (f *Faults) Unless(sound bool, flag, complaint string) {
	if !sound {
		f.Add(flag, errors.New(complaint))
	}
}

// Err has a line for each fault, or is nil.
func (f *Faults) Err() error { return errors.Join(f.all...) }

// IsNumber reports whether text is one or more digits.
func IsNumber(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }
