package alipay

import (
	"crypto/md5"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"

	"vendloop/payment/internal/gateway"
)

// certificates are what certificate mode adds.
type certificates struct {
	app, theirs *x509.Certificate
	rootSerials string
}

func readCertificates(config Config, own *rsa.PrivateKey, faults *gateway.Faults) (*certificates, *rsa.PublicKey) {
	app, certified, err := gateway.Certificate(config.AppCertificate)
	faults.Add("--alipay-app-certificate", err)
	faults.Unless(own == nil || certified == nil || own.PublicKey.Equal(certified), "--alipay-app-certificate", "is not that of --alipay-private-key")
	theirs, theirKey, err := gateway.Certificate(config.Certificate)
	faults.Add("--alipay-certificate", err)
	roots := rootSerials(config.RootCertificate)
	faults.Unless(roots != "", "--alipay-root-certificate", "has no PEM certificate that is signed with RSA")
	return &certificates{app, theirs, roots}, theirKey
}

// serialOf is Alipay's name for a certificate.
func serialOf(certificate *x509.Certificate) string {
	return fmt.Sprintf("%x", md5.Sum([]byte(certificate.Issuer.String()+certificate.SerialNumber.String())))
}

func rootSerials(bundle string) string {
	var serials []string
	for block, rest := pem.Decode([]byte(bundle)); block != nil; block, rest = pem.Decode(rest) {
		// The bundle has an SM2 root too, which does not parse and does not count.
		root, err := x509.ParseCertificate(block.Bytes)
		if err == nil && strings.HasSuffix(root.SignatureAlgorithm.String(), "-RSA") {
			serials = append(serials, serialOf(root))
		}
	}
	return strings.Join(serials, "_")
}
