package forge

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"syscall"

	"github.com/stackop/stackop/internal/text"
)

var errProxyRefused = errors.New("the proxy refused the connection")

func checkProxyAnswer(_ context.Context, _ *url.URL, _ *http.Request, response *http.Response) error {
	if response.StatusCode != http.StatusOK {
		return errProxyRefused
	}
	return nil
}

func retryable(format string, args ...any) error {
	return errors.New(text.Line(fmt.Sprintf(format, args...)))
}

// unanswered is in our own words, because those of err have ports, addresses and times that change with each try.
func unanswered(host string, err error) error {
	const checkAPI = "check commitStatus.api, and that the controllers can reach it"
	dial, isDial := errors.AsType[*net.OpError](err)
	if isDial && dial.Op == "proxyconnect" || errors.Is(err, errProxyRefused) {
		return retryable("the proxy gave no connection to %s; check the controllers' HTTPS_PROXY and NO_PROXY", host)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return retryable("the certificate of %s %s", host, whyUntrusted(err))
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return retryable("%s does not speak HTTPS; check the scheme and port of commitStatus.api", host)
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return retryable("the name of %s could not be resolved; %s", host, checkAPI)
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return retryable("%s gave no answer within %s; %s", host, timeout, checkAPI)
	}
	if errors.Is(err, syscall.ECONNREFUSED) {
		return retryable("%s refused the connection; %s", host, checkAPI)
	}
	// A server that goes away gives a reset, a broken pipe or an end of file, by chance. They are one fault.
	return retryable("the connection to %s failed before it answered; %s", host, checkAPI)
}

func whyUntrusted(err error) string {
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return "is for another name; set commitStatus.api to a name that it has"
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return "has expired or is not valid yet; renew it, or correct the managers' clocks"
	}
	return "is not trusted; put its certificate authority in git.ca"
}
