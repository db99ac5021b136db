package exchange

import (
	"io"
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

// Sent is a body whose failed read is its sender's fault. Otherwise it would pass for an outage.
func Sent(body io.Reader, cutShort error) io.Reader { return sent{body, cutShort} }

type sent struct {
	body     io.Reader
	cutShort error
}

func (s sent) Read(p []byte) (int, error) {
	n, err := s.body.Read(p)
	if err != nil && err != io.EOF {
		err = s.cutShort
	}
	return n, err
}
