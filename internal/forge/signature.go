package forge

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
)

// verify reports whether a delivery comes from someone who has the secret, by any forge's scheme.
// It reads body to its end, and keeps none of it.
func verify(header http.Header, body io.Reader, secret []byte) (bool, error) {
	plain := hmac.New(sha256.New, secret)
	var hashes io.Writer = plain

	// GitLab's signing tokens follow Standard Webhooks, which signs "ID.TIMESTAMP.BODY".
	standard := hmac.New(sha256.New, signingKey(secret))
	offered := strings.Fields(header.Get("Webhook-Signature"))
	if len(offered) > 0 {
		fmt.Fprintf(standard, "%s.%s.", header.Get("Webhook-Id"), header.Get("Webhook-Timestamp"))
		hashes = io.MultiWriter(plain, standard)
	}
	if _, err := io.Copy(hashes, body); err != nil {
		return false, err
	}

	digest := hex.EncodeToString(plain.Sum(nil))
	signature := "v1," + base64.StdEncoding.EncodeToString(standard.Sum(nil))
	return equal(header.Get("X-Hub-Signature-256"), "sha256="+digest) ||
		equal(header.Get("X-Gitea-Signature"), digest) ||
		equal(header.Get("X-Forgejo-Signature"), digest) ||
		equal(header.Get("X-Gitlab-Token"), string(secret)) ||
		slices.ContainsFunc(offered, func(one string) bool { return equal(one, signature) }), nil
}

// signingKey returns the key in a signing token, which is "whsec_" and the key in base64.
// Any other secret is its own key, so the key is never empty.
func signingKey(secret []byte) []byte {
	encoded, isToken := bytes.CutPrefix(secret, []byte("whsec_"))
	key, err := base64.StdEncoding.AppendDecode(nil, encoded)
	if !isToken || err != nil || len(key) == 0 {
		return secret
	}
	return key
}

// equal compares in constant time. It compares hashes, so that the time does not show the length of want either.
func equal(got, want string) bool {
	a, b := sha256.Sum256([]byte(got)), sha256.Sum256([]byte(want))
	return hmac.Equal(a[:], b[:])
}
