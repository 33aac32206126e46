package forge

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"
)

func created(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusCreated) }

func TestCertificates(t *testing.T) {
	server := newServer(t, created)
	server.StartTLS()
	r := Repository{Kind: Gitea, API: server.URL, Path: "ops/infra", Token: token}
	checkError(t, r.Post(t.Context(), pending), "retry", "git.ca")

	r.CA = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	checkError(t, r.Post(t.Context(), pending), "delivered", "")

	r.API = "https://git.example"
	toServer := func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("tcp", server.Listener.Addr().String())
	}
	checkError(t, r.PostThrough(t.Context(), toServer, pending), "retry", "is for another name")

	expired := &tls.CertificateVerificationError{Err: x509.CertificateInvalidError{Reason: x509.Expired}}
	checkError(t, unanswered("git.example", expired), "retry", "has expired")
}

func TestAFaultHasTheSameTextEachTime(t *testing.T) {
	stopped := newServer(t, created)
	stopped.Start()
	plain := mock(t, Gitea, created)
	plain.API = strings.Replace(plain.API, "http:", "https:", 1)
	resetting := mock(t, Gitea, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		_ = conn.(*net.TCPConn).SetLinger(0)
		_ = conn.Close()
	})
	echoing := mock(t, Gitea, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(conn, token+"\r\n\r\n")
		_ = conn.Close()
	})
	stopped.Close()
	for words, r := range map[string]Repository{
		"refused the connection":    {Kind: Gitea, API: stopped.URL, Path: "ops/infra", Token: token},
		"does not speak HTTPS":      plain,
		"failed before it answered": resetting,
		"the connection to":         echoing,
	} {
		first, second := r.Post(t.Context(), pending), r.Post(t.Context(), pending)
		checkError(t, first, "retry", words)
		checkError(t, second, "retry", first.Error())
	}
	checkError(t, unanswered("git.example", &net.DNSError{IsTimeout: true}), "retry", "could not be resolved")
}

// synctest fails the test if the reader is still blocked at the end, which is so if Post leaves its connection open.
func TestASilentForgeIsGivenUpOnAndItsConnectionClosed(t *testing.T) {
	silent := func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go func() { _, _ = io.Copy(io.Discard, server) }()
		return client, nil
	}
	for _, api := range []string{"http://git.example", "https://git.example"} {
		synctest.Test(t, func(t *testing.T) {
			r := Repository{Kind: Gitea, API: api, Path: "ops/infra", Token: token}
			checkError(t, r.PostThrough(t.Context(), silent, pending), "retry", "no answer within 10s")
		})
	}
}

func TestCancellingIsNoFaultOfTheForge(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r := mock(t, Gitea, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		cancel()
		<-r.Context().Done()
	})
	if err := r.Post(ctx, pending); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// net/http reads the proxy's variables once, so the post is made by a second run of this test.
func TestTheProxyIsUsed(t *testing.T) {
	if os.Getenv("FORGE_TEST_PROXIED") != "" {
		r := Repository{Kind: Gitea, API: "https://git.example", Path: "ops/infra", Token: token}
		checkError(t, r.Post(t.Context(), pending), "retry", "HTTPS_PROXY")
		return
	}
	asked := make(chan string, 1)
	proxy := newServer(t, func(w http.ResponseWriter, r *http.Request) {
		asked <- r.Method + " " + r.Host + r.Header.Get("Authorization")
		w.WriteHeader(http.StatusProxyAuthRequired)
	})
	proxy.Start()
	again := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	again.Env = []string{"FORGE_TEST_PROXIED=1", "HTTPS_PROXY=" + proxy.URL}
	if output, err := again.CombinedOutput(); err != nil || len(asked) == 0 {
		t.Fatalf("the proxy got %d requests: %v\n%s", len(asked), err, output)
	}
	if got := <-asked; got != "CONNECT git.example:443" {
		t.Errorf("the proxy got %q", got)
	}
}
