package git

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestErrorsOfTheNetworkAreExplained(t *testing.T) {
	from := &net.TCPAddr{IP: net.IPv4(10, 0, 0, 1), Port: 54321}
	failed := func(op string, errno syscall.Errno) error {
		return &net.OpError{Op: op, Source: from, Addr: from, Err: os.NewSyscallError(op, errno)}
	}
	expired := x509.CertificateInvalidError{Reason: x509.Expired, Detail: "current time 54321"}
	c := &call{ctx: t.Context(), target: &target{endpoint: goodURLs["git@git.example:ops/infra.git"]}}
	for want, err := range map[string]error{
		"git.example is not known to DNS": &net.DNSError{IsNotFound: true, Server: from.String()},
		"DNS gave no answer":              &net.DNSError{IsTimeout: true, Server: from.String()},
		"(connection refused)":            failed("dial", syscall.ECONNREFUSED),
		"broke off":                       failed("read", syscall.ECONNRESET),
		"HTTPS_PROXY":                     failed("proxyconnect", syscall.ECONNREFUSED),
		"has expired":                     &tls.CertificateVerificationError{Err: expired},
		"install git":                     serverError("sh: 1: git-upload-pack: not found\n"),
		"was not found":                   serverError("ERROR: Repository not found.\n"),
		`saying "fatal: out of memory"`:   serverError("request 54321\nfatal: out of memory\n"),
	} {
		got := c.explain(fmt.Errorf("wrapped: %w", err)).Error()
		if !strings.Contains(got, want) || strings.Contains(got, "54321") {
			t.Errorf("got %q, want %q in it", got, want)
		}
	}
}

func TestARedirectKeepsTheTokenOnlyWithinTheOrigin(t *testing.T) {
	for to, keeps := range map[string]bool{
		"http://git.example": true, "http://GIT.example:80": true,
		"http://sub.git.example": false, "http://git.example:8080": false, "https://git.example": false,
		"https://git.example:80": false, "http://git.example@other.example": false,
	} {
		h := &httpConnection{target: &target{endpoint: endpoint{Address: Address{Scheme: "http", Host: "git.example"}}}}
		next := &http.Request{Header: http.Header{"Authorization": {"secret"}}}
		next.URL, _ = url.Parse(to + "/x/info/refs")
		err := h.redirect(next, []*http.Request{{Method: http.MethodGet, URL: &url.URL{Scheme: "http"}}})
		if kept := next.Header.Get("Authorization") != ""; err != nil || kept != keeps || h.elsewhere == keeps {
			t.Errorf("%s: kept=%t, elsewhere=%t, %v", to, kept, h.elsewhere, err)
		}
	}
}
