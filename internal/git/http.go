package git

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"time"
)

const (
	mostRedirects = 5
	// idleConnectionLife outlasts the usual minute between polls.
	idleConnectionLife = 90 * time.Second
	// userAgent starts with "git/" because some servers speak git's protocol only to such a client.
	userAgent = "git/2.0 (stackop)"
	infoRefs  = "/info/refs"
)

// httpConnection speaks git's smart HTTP protocol.
type httpConnection struct {
	target    *target
	transport *http.Transport
	// base is the repository's URL after redirects.
	base       string
	redirected bool
	// elsewhere is set once a redirect has left the origin of git.url. No later request has the token, even one that
	// leads back, since another server chose its path.
	elsewhere bool
}

func newHTTPConnection(t *target) *httpConnection {
	config := &tls.Config{}
	if len(t.ca) > 0 {
		roots, err := x509.SystemCertPool()
		if err != nil {
			roots = x509.NewCertPool()
		}
		roots.AppendCertsFromPEM(t.ca)
		config.RootCAs = roots
	}
	return &httpConnection{target: t, transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, OnProxyConnectResponse: checkProxyAnswer,
		TLSClientConfig: config, ForceAttemptHTTP2: true,
		IdleConnTimeout: idleConnectionLife, MaxResponseHeaderBytes: 64 << 10,
	}}
}

func checkProxyAnswer(_ context.Context, _ *url.URL, _ *http.Request, answer *http.Response) error {
	if answer.StatusCode != http.StatusOK {
		return faultf("the proxy answered %s; check HTTPS_PROXY and NO_PROXY", statusName(answer.StatusCode))
	}
	return nil
}

func (h *httpConnection) advertise(c *call) (io.ReadCloser, error) {
	h.base = h.target.Scheme + "://" + h.target.server() + "/" + strings.TrimRight(h.target.Path, "/")
	h.redirected, h.elsewhere = false, false
	request, err := http.NewRequest(http.MethodGet, h.base+infoRefs+"?service=git-upload-pack", nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Git-Protocol", "version=2")
	return h.do(c, request, "application/x-git-upload-pack-advertisement")
}

func (h *httpConnection) send(c *call, body []byte, v2 bool) (io.ReadCloser, error) {
	request, err := http.NewRequest(http.MethodPost, h.base+"/git-upload-pack", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-git-upload-pack-request")
	if v2 {
		request.Header.Set("Git-Protocol", "version=2")
	}
	return h.do(c, request, "application/x-git-upload-pack-result")
}

// canPoll is false after a redirect, since the old name may have been given to another repository.
func (h *httpConnection) canPoll() bool { return !h.redirected }

func (h *httpConnection) close() { h.transport.CloseIdleConnections() }

// abort leaves a request in progress to its context. It also ends a dial or a handshake that outlived its request.
func (h *httpConnection) abort() { h.transport.CloseIdleConnections() }

func (h *httpConnection) do(c *call, request *http.Request, contentType string) (io.ReadCloser, error) {
	request = request.WithContext(httptrace.WithClientTrace(c.ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { c.progress() }, GotFirstResponseByte: c.progress,
	}))
	request.Header.Set("User-Agent", userAgent)
	request.Header.Set("Accept", contentType+", */*")
	request.Header.Set("Cache-Control", "no-cache")
	if h.target.token != "" && !h.elsewhere {
		request.SetBasicAuth(h.target.username, h.target.token)
	}
	answer, err := (&http.Client{Transport: h.transport, CheckRedirect: h.redirect}).Do(request)
	if err != nil {
		return nil, err
	}
	if answer.StatusCode == http.StatusOK && strings.HasPrefix(answer.Header.Get("Content-Type"), contentType) {
		return drainingBody{answer.Body}, nil
	}
	_ = answer.Body.Close()
	return nil, h.explainStatus(answer.StatusCode)
}

// redirect follows, as git does, only redirects of the first request. net/http by itself would pass the token on to a
// subdomain, and to another port or scheme.
func (h *httpConnection) redirect(next *http.Request, earlier []*http.Request) error {
	server := h.target.server()
	to := *next.URL
	to.User, to.RawQuery, to.ForceQuery, to.Fragment = nil, "", false, ""
	base, isRepository := strings.CutSuffix(to.String(), infoRefs)
	switch {
	case earlier[0].Method != http.MethodGet || len(earlier) > mostRedirects:
		return faultf("%s keeps redirecting; set git.url to the repository's present address", server)
	case to.Scheme != "https" && earlier[len(earlier)-1].URL.Scheme == "https":
		return faultf("%s redirects from https to plain http, which is refused; correct the server", server)
	case !isRepository:
		return faultf("%s redirects to a page that is no repository, such as a login; check git.url and git.token",
			server)
	}
	h.base, h.redirected = base, true
	origin := Address{Scheme: to.Scheme, Host: strings.ToLower(to.Hostname()), Port: to.Port()}
	if origin.Scheme != h.target.Scheme || origin.hostPort() != h.target.hostPort() {
		h.elsewhere = true
	}
	if h.elsewhere {
		next.Header.Del("Authorization")
	}
	return nil
}

func (h *httpConnection) explainStatus(status int) error {
	server := h.target.server()
	refused := status == http.StatusUnauthorized || status == http.StatusForbidden
	switch {
	case h.elsewhere && (refused || status == http.StatusNotFound):
		return faultf("%s redirects to another scheme, host or port, which gets no token and refused the request; "+
			"set git.url to the repository's present address", server)
	case refused && h.target.token == "":
		return faultf("%s asks for a login; set git.token to a token that may read the repository", server)
	case refused:
		return faultf("%s refused the login (%s); check git.username, and that git.token is valid "+
			"and may read the repository", server, statusName(status))
	case status == http.StatusNotFound:
		return notFound(h.target)
	case status == http.StatusOK:
		return faultf("%s did not answer in git's smart HTTP protocol; set git.url to the repository's clone URL",
			server)
	case status == http.StatusTooManyRequests:
		return faultf("%s answered %s; poll it less often", server, statusName(status))
	default:
		return faultf("%s answered %s; check git.url and the server's log", server, statusName(status))
	}
}

// statusName does not use the server's own reason phrase, which could be anything.
func statusName(status int) string {
	return strings.TrimSpace(fmt.Sprintf("%d %s", status, http.StatusText(status)))
}

// drainingBody reads the end of a body that git's last packet has left unread, so that the connection is kept.
type drainingBody struct{ io.ReadCloser }

func (b drainingBody) Close() error {
	_, _ = io.CopyN(io.Discard, b.ReadCloser, 1)
	return b.ReadCloser.Close()
}
