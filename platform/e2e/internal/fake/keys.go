package fake

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"math/big"
	"sync"
	"time"
)

// Key is an RSA key, made anew in each process.
type Key func() *rsa.PrivateKey

func newKey() Key {
	return sync.OnceValue(func() *rsa.PrivateKey { return must(rsa.GenerateKey(rand.Reader, 2048)) })
}

// The keys of every party.
var (
	Merchant = newKey()
	Provider = newKey()
	Stranger = newKey()
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// object is JSON whose shape is the provider's to choose.
type object = map[string]any

func encode(o object) []byte { return must(json.Marshal(o)) }

func asPEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// Private returns the key as PEM.
func (k Key) Private() string { return asPEM("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(k()))) }

// Public returns its public half as PEM.
func (k Key) Public() string {
	return asPEM("PUBLIC KEY", must(x509.MarshalPKIXPublicKey(&k().PublicKey)))
}

const issuer = "CN=Test Root,OU=Certification Authority,O=Test,C=CN"

// Certificate returns one of the key, as PEM, that is good for that long.
func (k Key) Certificate(serial int64, life time.Duration) string {
	template := &x509.Certificate{
		SerialNumber: big.NewInt(serial), NotBefore: time.Now().AddDate(-1, 0, 0), NotAfter: time.Now().Add(life),
		Subject: pkix.Name{CommonName: "Test Root", OrganizationalUnit: []string{"Certification Authority"}, Organization: []string{"Test"}, Country: []string{"CN"}},
	}
	return asPEM("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, template, &k().PublicKey, k())))
}

// Year is a certificate's usual life.
const Year = 365 * 24 * time.Hour

func (k Key) sign(message string) string {
	digest := sha256.Sum256([]byte(message))
	return base64.StdEncoding.EncodeToString(must(rsa.SignPKCS1v15(nil, k(), crypto.SHA256, digest[:])))
}

// Signed reports whether the key made that signature.
func (k Key) Signed(message, signature string) bool {
	digest := sha256.Sum256([]byte(message))
	raw, _ := base64.StdEncoding.DecodeString(signature)
	return rsa.VerifyPKCS1v15(&k().PublicKey, crypto.SHA256, digest[:], raw) == nil
}
