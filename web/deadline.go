package web

import (
	"net/http"
	"time"
)

const timeToAnswer = 10 * time.Second

// ExtendDeadlines lifts the server's own for one request. They can fail only on a connection that has gone.
func ExtendDeadlines(w http.ResponseWriter, by time.Duration) {
	connection := http.NewResponseController(w)
	_ = connection.SetReadDeadline(time.Now().Add(by))
	_ = connection.SetWriteDeadline(time.Now().Add(by + timeToAnswer))
}
