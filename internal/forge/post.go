package forge

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"
)

const (
	timeout       = 10 * time.Second
	mostRedirects = 3
	// longestAnswer limits an answer's headers, and how much of its body is read.
	longestAnswer = 64 << 10
)

var (
	commitHash = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
	tokenText  = regexp.MustCompile(`^[!-~]+$`)
)

// Post sends s once, and takes at most 10 seconds. The error is a *Refusal if trying again will not help, and a
// *Busy if the forge asks for a wait. Its text is the same each time for the same fault, and has none of the
// server's words, which could hold the token. If ctx is cancelled, the error is that of ctx.
func (r Repository) Post(ctx context.Context, s Status) error {
	transport, err := r.transport()
	if err != nil {
		return err
	}
	return r.post(ctx, transport, s)
}

// transport keeps no connection, since statuses are rare and a Repository has no end at which to close one.
func (r Repository) transport() (*http.Transport, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if len(r.CA) > 0 {
		roots, err := x509.SystemCertPool()
		if err != nil {
			roots = x509.NewCertPool()
		}
		if !roots.AppendCertsFromPEM(r.CA) {
			return nil, refuse("git.ca holds no certificate; give the certificate authority's, as PEM")
		}
		config.RootCAs = roots
	}
	return &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		OnProxyConnectResponse: checkProxyAnswer,
		TLSClientConfig:        config,
		DisableKeepAlives:      true,
		MaxResponseHeaderBytes: longestAnswer,
	}, nil
}

func (r Repository) post(ctx context.Context, transport *http.Transport, s Status) error {
	// A value that was sealed from a file or from `echo` ends in a newline.
	r.Token = strings.TrimSpace(r.Token)
	target, err := r.target(s)
	if err != nil {
		return err
	}
	body, err := json.Marshal(r.statusBody(s))
	if err != nil {
		return err
	}
	// A dial or a TLS handshake outlives its request, until this call ends it.
	defer transport.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	for redirects := 0; ; redirects++ {
		got, err := r.send(ctx, transport, target, body)
		if errors.Is(ctx.Err(), context.Canceled) && err != nil {
			return ctx.Err()
		}
		if err != nil {
			return unanswered(target.Host, err)
		}
		next, follow := got.redirect(target)
		if !follow || redirects == mostRedirects {
			return r.failureOf(got, s.State)
		}
		target = next
	}
}

// target checks all that can be checked without the forge, and returns the URL that takes s.
func (r Repository) target(s Status) (*url.URL, error) {
	dialect, known := dialects[r.Kind]
	switch {
	case !known:
		return nil, refuse("%v", errUnknownKind)
	case r.Token == "":
		return nil, refuse("there is no token for commit statuses; set commitStatus.token to one with %s",
			dialect.needs)
	case !tokenText.MatchString(r.Token):
		return nil, refuse("the token for commit statuses has a space or another character that no token has; " +
			"seal it again as commitStatus.token")
	case dialect.states[s.State] == "":
		return nil, refuse("%q is not a state of a commit", s.State)
	case !commitHash.MatchString(s.Commit):
		return nil, refuse("a commit status needs the commit's full hash")
	}
	target, err := parseAPI(strings.TrimRight(r.API, "/") + r.statusPath(s.Commit))
	if err != nil {
		return nil, refuse("%v", err)
	}
	return target, nil
}

// send makes one request. It uses no http.Client, which would follow some redirects with a GET.
func (r Repository) send(ctx context.Context, via http.RoundTripper, target *url.URL, body []byte) (answer, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	request.Header.Set("Authorization", "Bearer "+r.Token)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json")
	request.Header.Set("User-Agent", "stackop")
	response, err := via.RoundTrip(request)
	if err != nil {
		return answer{}, err
	}
	defer func() { _ = response.Body.Close() }()
	// The status code has decided the result by now, so a body that breaks off is no error.
	said, _ := io.ReadAll(io.LimitReader(response.Body, longestAnswer))
	return answer{host: target.Host, code: response.StatusCode, header: response.Header, body: string(said)}, nil
}
