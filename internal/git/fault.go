package git

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/crypto/ssh"
)

// fault is an error in our own words. Those of a library or of a server may hold a port, a time or a credential.
type fault string

func (f fault) Error() string { return string(f) }

func faultf(format string, args ...any) error { return fault(fmt.Sprintf(format, args...)) }

const (
	errCorrupt = fault("the server's answer is corrupt or is not git's protocol; check git.url and the server's log")
	errNotOurs = fault("the server does not send an object that was asked for, which a force-push may have removed")
)

// serverError is what a server said as it gave up.
type serverError string

func (e serverError) Error() string { return string(e) }

// explain turns any error of a conversation into a fault, or into the cause of the caller's context.
func (c *call) explain(err error) error {
	if c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	if own, ok := errors.AsType[fault](err); ok {
		return own
	}
	if said, ok := errors.AsType[serverError](err); ok {
		return explainRefusal(c.target, string(said))
	}
	server := c.target.server()
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "proxyconnect" {
		return faultf("the proxy for %s cannot be reached; check HTTPS_PROXY, HTTP_PROXY and NO_PROXY", server)
	}
	if failure, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return explainCertificate(server, failure.Err)
	}
	if errors.Is(err, http.ErrSchemeMismatch) || errors.As(err, new(tls.RecordHeaderError)) {
		return faultf("%s does not speak TLS; check the scheme and the port in git.url", server)
	}
	if _, ok := errors.AsType[*ssh.AlgorithmNegotiationError](err); ok {
		return faultf("%s offers no SSH algorithm that is still considered safe; upgrade the server", server)
	}
	return explainNetwork(c.target.Address, err)
}

func explainNetwork(address Address, err error) error {
	if failure, ok := errors.AsType[*net.DNSError](err); ok {
		if failure.IsNotFound {
			return faultf("the host %s is not known to DNS; check git.url", address.Host)
		}
		return faultf("DNS gave no answer for the host %s; check the name servers", address.Host)
	}
	// Which of these a closed connection gives is a matter of timing.
	closed := []error{io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET, syscall.EPIPE}
	isClosed := slices.ContainsFunc(closed, func(cause error) bool { return errors.Is(err, cause) })
	if errno, ok := errors.AsType[syscall.Errno](err); ok && !isClosed {
		return faultf("%s cannot be reached (%s); check git.url, and that the server is up",
			address.server(), errno.Error())
	}
	return faultf("the answer of %s broke off or could not be read; check git.url, any proxy, and the server's log",
		address.server())
}

func explainCertificate(server string, err error) error {
	invalid, isInvalid := errors.AsType[x509.CertificateInvalidError](err)
	switch {
	case errors.As(err, new(x509.UnknownAuthorityError)), errors.As(err, new(x509.SystemRootsError)):
		return faultf("the certificate of %s is from an unknown authority; put the authority's certificate in git.ca",
			server)
	case errors.As(err, new(x509.HostnameError)):
		return faultf("the certificate of %s is for another host; use in git.url a name that it has", server)
	case isInvalid && invalid.Reason == x509.Expired:
		return faultf("the certificate of %s has expired or is not valid yet; renew it, or correct the clock", server)
	default:
		return faultf("the certificate of %s is not valid; replace it, or check git.ca", server)
	}
}

var (
	saysNotOurs = regexp.MustCompile(`(?i)not our ref|want \w+ not valid`)
	saysMissing = regexp.MustCompile(`(?i)not appear to be a git repo|not found|not be found|cannot find|not exist`)
	saysDenied  = regexp.MustCompile(`(?i)denied|not authorized|unauthorized|permission`)
	// plainWords has no digit, so it leaves out a line with a time, an address or the ID of a request.
	plainWords = regexp.MustCompile(`(?m)^[A-Za-z][A-Za-z _.,:'/-]{5,120}$`)
)

func explainRefusal(t *target, said string) error {
	switch {
	case saysNotOurs.MatchString(said):
		return errNotOurs
	case strings.Contains(said, "command not found"), strings.Contains(said, "git-upload-pack: not found"):
		return faultf("%s cannot run git-upload-pack; install git there", t.server())
	case saysMissing.MatchString(said), saysDenied.MatchString(said):
		return notFound(t)
	}
	// An HTTP server has seen the token, and could repeat it in any form. An SSH server never sees the key.
	if words := plainWords.FindString(said); words != "" && t.Scheme == "ssh" {
		return faultf("%s refused the request, saying %q; check git.url and the server's log", t.server(), words)
	}
	return faultf("%s refused the request; check git.url and the server's log", t.server())
}

// notFound covers a lack of access too, because forges do not tell the two apart.
func notFound(t *target) error {
	credential := "git.token"
	if t.Scheme == "ssh" {
		credential = "git.sshKey"
	}
	return faultf("the repository was not found on %s; check git.url, and that %s may read it", t.server(), credential)
}
