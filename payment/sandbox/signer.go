package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

const minSecretBytes = 16

// signer signs messages in both directions as Standard Webhooks. A call's message id is its path,
// so a signature that is good for one operation is good for no other.
type signer struct {
	hook *standardwebhooks.Webhook
}

func newSigner(secret string) (signer, error) {
	if len(secret) < minSecretBytes {
		return signer{}, fmt.Errorf("the sandbox secret must be at least %d bytes long", minSecretBytes)
	}
	hook, err := standardwebhooks.NewWebhookRaw([]byte(secret))
	if err != nil {
		return signer{}, fmt.Errorf("use the sandbox secret: %w", err)
	}
	return signer{hook}, nil
}

// request returns a POST of body, signed as of now.
func (s signer) request(ctx context.Context, url, id string, body []byte) (*http.Request, error) {
	now := time.Now()
	signature, err := s.hook.Sign(id, now, body)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set(standardwebhooks.HeaderWebhookID, id)
	req.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	req.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	// Every message is safe to repeat. This entry is not sent, but lets net/http try a fresh
	// connection when a kept one turns out to be closed.
	req.Header["Idempotency-Key"] = nil
	return req, nil
}

// verify checks a message's signature and freshness.
func (s signer) verify(header http.Header, body []byte) error {
	return s.hook.Verify(body, header)
}

// verifyCall reports whether a message verifies and was signed for path.
func (s signer) verifyCall(path string, header http.Header, body []byte) bool {
	return header.Get(standardwebhooks.HeaderWebhookID) == path && s.verify(header, body) == nil
}
