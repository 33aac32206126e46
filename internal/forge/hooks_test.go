package forge

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

// These are the example in GitHub's "Validating webhook deliveries".
const (
	secret  = "It's a Secret to Everybody"
	payload = "Hello, World!"
	digest  = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
)

// outcome is all that a delivery causes.
type outcome struct {
	code                  int
	answer, hints, result string
}

// deliver serves a request with one Source, infra, which has this secret. headers has names and values in turn.
func deliver(secret string, request *http.Request, headers ...string) (got outcome) {
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	recorder := httptest.NewRecorder()
	Hooks{
		Secret:  func(_ context.Context, name string) ([]byte, bool) { return []byte(secret), name == "infra" },
		Hint:    func(name string) { got.hints += name },
		Observe: func(result string) { got.result += result },
	}.ServeHTTP(recorder, request)
	got.code, got.answer = recorder.Code, recorder.Body.String()
	return got
}

func postTo(name, body string) *http.Request {
	return httptest.NewRequest(http.MethodPost, "/hooks/"+name, strings.NewReader(body))
}

func (o outcome) check(t *testing.T, code int, result string) {
	t.Helper()
	hints := map[string]string{"accepted": "infra"}[result]
	if o.code != code || o.result != result || o.hints != hints {
		t.Errorf("got %+v, want %d, %s and hints %q", o, code, result, hints)
	}
}

func sign(key, message string) []byte {
	mac := hmac.New(sha256.New, []byte(key))
	_, _ = io.WriteString(mac, message)
	return mac.Sum(nil)
}

func TestEachForgesEvents(t *testing.T) {
	refs := []string{"push", "create", "delete"}
	for name, c := range map[string]struct {
		proof, value, header string
		hints, others        []string
	}{
		"GitHub":  {"X-Hub-Signature-256", "sha256=" + digest, "X-GitHub-Event", refs, []string{"ping", "status", ""}},
		"Gitea":   {"X-Gitea-Signature", digest, "X-Gitea-Event", refs, []string{"issues"}},
		"Forgejo": {"X-Forgejo-Signature", digest, "X-Forgejo-Event", refs, []string{"pull_request"}},
		"GitLab": {
			"X-Gitlab-Token", secret, "X-Gitlab-Event",
			[]string{"Push Hook", "Tag Push Hook", "System Hook"}, []string{"Pipeline Hook"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			send := func(secret, event string) outcome {
				return deliver(secret, postTo("infra", payload), c.proof, c.value, c.header, event)
			}
			for _, event := range c.hints {
				send(secret, event).check(t, 202, "accepted")
				send(secret+"\r\n", event).check(t, 202, "accepted")
				send(secret+"!", event).check(t, 403, "refused")
			}
			for _, event := range c.others {
				send(secret, event).check(t, 200, "ignored")
				send(secret+"!", event).check(t, 403, "refused")
			}
		})
	}
}

// The values are the test vector of Standard Webhooks.
func TestGitLabsSigningToken(t *testing.T) {
	const (
		signingToken = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
		signature    = "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
		body         = `{"test": 2432232314}`
	)
	send := func(body, timestamp, signature string) outcome {
		return deliver(signingToken, postTo("infra", body), "X-Gitlab-Event", "Push Hook",
			"webhook-id", "msg_p5jXN8AQM9LWM0D4loKWxJek", "webhook-timestamp", timestamp,
			"webhook-signature", signature)
	}
	send(body, "1614265330", signature).check(t, 202, "accepted")
	send(body, "1614265330", "v1,b2xk "+signature).check(t, 202, "accepted")
	send(body, "1614265331", signature).check(t, 403, "refused")
	send(body+" ", "1614265330", signature).check(t, 403, "refused")
}

func TestAnEmptySecretAdmitsNothing(t *testing.T) {
	for _, secret := range []string{"", "\n", "whsec_"} {
		deliver(secret, postTo("infra", payload), "X-Github-Event", "push", "X-Gitlab-Token", "",
			"X-Gitea-Signature", hex.EncodeToString(sign("", payload)),
			"Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(sign("", ".."+payload)),
		).check(t, 403, "refused")
	}
}

func TestAnUnknownNameLooksLikeAWrongSignature(t *testing.T) {
	for _, body := range []string{payload + "!", strings.Repeat("x", longestDelivery+1)} {
		headers := []string{"X-Gitea-Event", "push", "X-Gitea-Signature", digest}
		known := deliver(secret, postTo("infra", body), headers...)
		unknown := deliver(secret, postTo("other", body), headers...)
		if known != unknown || known.result != "refused" {
			t.Errorf("a known name got %+v, and an unknown one %+v", known, unknown)
		}
	}
	deliver(secret, postTo("other", payload), "X-Gitlab-Event", "Push Hook", "X-Gitlab-Token", secret).
		check(t, 403, "refused")
}

func TestRequestsThatAreNoDelivery(t *testing.T) {
	for code, request := range map[int]*http.Request{
		400: httptest.NewRequest(http.MethodPost, "/hooks/infra", iotest.ErrReader(io.ErrUnexpectedEOF)),
		404: postTo("infra/more", payload),
		405: httptest.NewRequest(http.MethodGet, "/hooks/infra", nil),
		413: postTo("infra", strings.Repeat("x", longestDelivery+1)),
	} {
		deliver(secret, request, "X-Gitlab-Event", "Push Hook", "X-Gitlab-Token", secret).check(t, code, "refused")
	}
}

func TestTheLargestFormIsAcceptedAndNotHeld(t *testing.T) {
	body := "payload=" + strings.Repeat("x", longestDelivery-len("payload="))
	signature := "sha256=" + hex.EncodeToString(sign(secret, body))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	got := deliver(secret, postTo("infra", body), "Content-Type", "application/x-www-form-urlencoded",
		"X-Github-Event", "push", "X-Hub-Signature-256", signature)
	runtime.ReadMemStats(&after)
	got.check(t, 202, "accepted")
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > longestDelivery/5 {
		t.Errorf("allocated %d bytes", allocated)
	}
}

func TestTheServerLimitsHeaders(t *testing.T) {
	server := httptest.NewUnstartedServer(nil)
	server.Config = Hooks{
		Secret: func(context.Context, string) ([]byte, bool) { return []byte(secret), true },
	}.Server()
	server.Start()
	defer server.Close()
	for padding, want := range map[int]int{4 << 10: 200, 2 * longestHeaders: 431} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+"/hooks/infra", nil)
		request.Header = http.Header{"X-Gitlab-Token": {secret}, "X-Padding": {strings.Repeat("x", padding)}}
		response, err := server.Client().Do(request)
		if err != nil {
			t.Fatal(err)
		}
		_ = response.Body.Close()
		if response.StatusCode != want {
			t.Errorf("with %d bytes of headers: got %d, want %d", padding, response.StatusCode, want)
		}
	}
}

// FuzzHooks checks that a request is refused exactly when it lacks the secret, and that only a push gives a hint.
func FuzzHooks(f *testing.F) {
	proofs := []string{
		"X-Hub-Signature-256", "X-Gitea-Signature", "X-Forgejo-Signature", "X-Gitlab-Token", "Webhook-Signature",
	}
	for scheme := range uint8(len(proofs)) {
		f.Add("/hooks/infra", "push", payload, "sha256="+digest, scheme, false)
		f.Add("/hooks/infra", "ping", "payload=%7B%7D", "", scheme, true)
		f.Add("/hooks/../infra", "delete", "", "v1, v1,", scheme, true)
	}
	f.Fuzz(func(t *testing.T, path, event, body, value string, scheme uint8, signed bool) {
		sum := hex.EncodeToString(sign(secret, body))
		proof := int(scheme) % len(proofs)
		standard := "v1," + base64.StdEncoding.EncodeToString(sign(secret, ".."+body))
		right := []string{"sha256=" + sum, sum, sum, secret, standard}[proof]
		if signed {
			value = right
		}
		request := postTo("", body)
		request.URL.Path = path
		got := deliver(secret, request, "X-Github-Event", event, proofs[proof], value)

		authentic := value == right || right == standard && slices.Contains(strings.Fields(value), right)
		switch {
		case path != "/hooks/infra" || !authentic:
			got.check(t, min(max(got.code, 403), 404), "refused")
		case event == "push" || event == "create" || event == "delete":
			got.check(t, 202, "accepted")
		default:
			got.check(t, 200, "ignored")
		}
	})
}
