package devstack

import (
	"bytes"
	"sync"
)

const tailBytes = 4096

// serverLog keeps the end of a child's output and watches it for the line that says it is ready.
type serverLog struct {
	ready chan struct{}

	mu      sync.Mutex
	awaited []byte // empty once seen
	text    []byte
}

func newServerLog(readyLine string) *serverLog {
	return &serverLog{ready: make(chan struct{}), awaited: []byte(readyLine)}
}

func (l *serverLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = append(l.text, p...)
	if len(l.awaited) > 0 && bytes.Contains(l.text, l.awaited) {
		l.awaited = nil
		close(l.ready)
	}
	l.text = l.text[max(0, len(l.text)-tailBytes):]
	return len(p), nil
}

func (l *serverLog) tail() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return string(bytes.TrimSpace(l.text))
}
