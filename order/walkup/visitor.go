package walkup

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"strings"
)

const (
	// Hex digits. Two addresses that get the same ones only share a limit.
	originLength = 10
	// Of base 32, so 80 random bits.
	serialLength = 16
)

// Visitor is the buyer of its orders: a keyed hash of the address that it first came from, a hyphen, and a serial.
type Visitor string

func (v Visitor) origin() string {
	origin, _, _ := strings.Cut(string(v), "-")
	return origin
}

// Welcome returns the token of a new visitor from an address.
func (c *Counter) Welcome(address string) (token string) {
	origin := c.deployment.RequestID("visitor origin", Client, address).String()[:originLength]
	return c.tokenOf(Visitor(origin + "-" + rand.Text()[:serialLength]))
}

// Recognize returns the visitor of a token, if this deployment issued it.
func (c *Counter) Recognize(token string) (visitor Visitor, known bool) {
	name, _, _ := strings.Cut(token, ".")
	if !hmac.Equal([]byte(token), []byte(c.tokenOf(Visitor(name)))) {
		return "", false
	}
	return Visitor(name), true
}

// Staff see a visitor's name on its orders, and cannot make its token from that.
func (c *Counter) tokenOf(visitor Visitor) string {
	key := c.deployment.RequestID("visitor token", Client, "")
	mac := hmac.New(sha256.New, key[:])
	mac.Write([]byte(visitor))
	return string(visitor) + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}
