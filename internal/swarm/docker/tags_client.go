package docker

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/stackop/stackop/internal/swarm/engine"
)

// maxAnswerBytes bounds each answer of a registry or of its token service.
const maxAnswerBytes = 8 << 20

// repositoryClient is logged in to read one repository.
type repositoryClient struct {
	tag   name.Tag
	http  *http.Client
	close func()
}

// connect has the library do only the login. Its own listing would follow a page's link to any host.
func connect(ctx context.Context, image, auth string, insecure bool) (*repositoryClient, error) {
	direct, through, options := registryTransport(insecure)
	tag, err := name.NewTag(image, options...)
	if err != nil {
		return nil, refusal("%v", err)
	}
	user, err := authenticator(auth)
	if err != nil {
		return nil, refusal("%v", err)
	}
	loggedIn, err := transport.NewWithContext(ctx, tag.Registry, user, guarded{through},
		[]string{tag.Scope(transport.PullScope)})
	if err != nil {
		direct.CloseIdleConnections()
		return nil, err
	}
	return &repositoryClient{tag: tag, http: &http.Client{Transport: loggedIn}, close: direct.CloseIdleConnections}, nil
}

// url has the scheme https. The library changes that for a registry that answered only over plain HTTP.
func (c *repositoryClient) url(route string) *url.URL {
	return &url.URL{Scheme: "https", Host: c.tag.RegistryStr(), Path: "/v2/" + c.tag.RepositoryStr() + "/" + route}
}

func (c *repositoryClient) send(
	ctx context.Context, method string, to *url.URL, accept string,
) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, to.String(), http.NoBody)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", accept)
	return c.http.Do(request)
}

// guarded bounds every answer, and lets no redirect carry a login to another host.
type guarded struct{ next http.RoundTripper }

func (t guarded) RoundTrip(request *http.Request) (*http.Response, error) {
	// A POST to a token service has the login in its body.
	if from := request.Response; from != nil && request.Method == http.MethodPost &&
		!sameHost(request.URL, from.Request.URL) {
		return nil, refusal("the token service redirects to another host, %s, which gets no login", request.URL.Host)
	}
	response, err := t.next.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswerBytes)
	}
	return response, err
}

func sameHost(a, b *url.URL) bool {
	port := func(u *url.URL) string { return cmp.Or(u.Port(), "443") }
	return strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b)
}

// refusalError is a fault of the registry's that asking again will not cure.
type refusalError string

func (e refusalError) Error() string { return string(e) }

func refusal(format string, args ...any) error { return refusalError(fmt.Sprintf(format, args...)) }

// registryError gives err its kind, and a text that is the same each time: no port of ours, and no request's ID.
func registryError(host string, err error) error {
	if err == nil {
		return nil
	}
	if refused, ok := errors.AsType[refusalError](err); ok {
		return engine.NewError(engine.ErrRefused, string(refused))
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return engine.NewError(engine.ErrRefused,
			fmt.Sprintf("%s sent an answer of over %d MiB", host, maxAnswerBytes>>20))
	}
	answer, answered := errors.AsType[*transport.Error](err)
	if !answered {
		return engine.WrapError(engine.ErrUnknownOutcome,
			"the controller cannot reach "+host+": "+whyUnreachable(err), engine.ErrNoRegistry)
	}
	text := fmt.Sprintf("%s answered %d %s", host, answer.StatusCode, http.StatusText(answer.StatusCode))
	switch answer.StatusCode {
	case http.StatusNotFound:
		return engine.NewError(engine.ErrNotFound, text)
	case http.StatusUnauthorized, http.StatusForbidden:
		return engine.NewError(engine.ErrRefused, text)
	default:
		return engine.NewError(engine.ErrUnknownOutcome, text)
	}
}

func whyUnreachable(err error) string {
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return "looking up " + dns.Name + ": " + dns.Err
	}
	failure, isNetwork := errors.AsType[net.Error](err)
	if errors.Is(err, context.DeadlineExceeded) || (isNetwork && failure.Timeout()) {
		return "it gave no answer in time"
	}
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return certificate.Err.Error()
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return "it has no TLS, and the engine does not list it as an insecure registry"
	}
	if operation, ok := errors.AsType[*net.OpError](err); ok {
		return operation.Err.Error()
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	// The library puts a token service's whole answer on the later lines.
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}
