package loop

// GrowStack is for the start of a goroutine that goes on to query Postgres. Its stack would otherwise be copied at each
// doubling, deep in the driver, which took a twentieth of a lightly loaded replica's time.
//
//go:noinline
func GrowStack() {
	var room [20 << 10]byte
	keep(room[:])
}

//go:noinline
func keep([]byte) {}
