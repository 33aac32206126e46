package docker

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync/atomic"

	"github.com/containerd/errdefs/pkg/errhttp"
	"github.com/docker/docker/api/types/registry"
	"github.com/docker/docker/client"
)

// direct makes the few requests that the client library gets in the way of:
// it rewrites a service's image, decodes whole specs where a count is wanted,
// and cannot say whether an event stream opened. Connections still come from
// the client, so TLS and ssh work as they do there.
type direct struct {
	api  client.APIClient
	http *http.Client
	// root is the path of the negotiated API version, once it is known.
	root atomic.Pointer[url.URL]
}

func newDirect(api client.APIClient) *direct {
	transport := newTransport()
	transport.DisableCompression = true
	transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
		return api.Dialer()(ctx)
	}
	return &direct{api: api, http: &http.Client{Transport: transport, CheckRedirect: client.CheckRedirect}}
}

// get returns the body of a successful answer, which the caller closes.
func (d *direct) get(ctx context.Context, route string, query url.Values) (io.ReadCloser, error) {
	request, err := d.request(ctx, http.MethodGet, route, query, nil)
	if err != nil {
		return nil, err
	}
	return d.send(request)
}

func (d *direct) post(
	ctx context.Context, route string, query url.Values, body []byte, auth string,
) (io.ReadCloser, error) {
	request, err := d.request(ctx, http.MethodPost, route, query, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if auth != "" {
		request.Header.Set(registry.AuthHeader, auth)
	}
	return d.send(request)
}

func (d *direct) request(
	ctx context.Context, method, route string, query url.Values, body io.Reader,
) (*http.Request, error) {
	target, err := d.negotiate(ctx)
	if err != nil {
		return nil, err
	}
	target.Path = path.Join(target.Path, route)
	target.RawQuery = query.Encode()
	return http.NewRequestWithContext(ctx, method, target.String(), body)
}

func (d *direct) negotiate(ctx context.Context) (url.URL, error) {
	if root := d.root.Load(); root != nil {
		return *root, nil
	}
	ping, err := d.api.Ping(ctx)
	if err != nil {
		return url.URL{}, err
	}
	d.api.NegotiateAPIVersionPing(ping)
	root := url.URL{Scheme: "http", Host: client.DummyHost}
	if host, err := client.ParseHostURL(d.api.DaemonHost()); err == nil && host.Scheme == "tcp" {
		root.Host, root.Path = host.Host, host.Path
	}
	root.Path += "/v" + d.api.ClientVersion()
	d.root.Store(&root)
	return root, nil
}

func (d *direct) send(request *http.Request) (io.ReadCloser, error) {
	response, err := d.http.Do(request) //nolint:bodyclose // The caller closes it, or drain does.
	if err != nil {
		return nil, err
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer drain(response.Body)
	text, err := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	if err != nil {
		return nil, fmt.Errorf("cannot read the engine's %q: %w", response.Status, err)
	}
	var answer struct{ Message string }
	if json.Unmarshal(text, &answer) != nil {
		answer.Message = strings.TrimSpace(string(text))
	}
	return nil, &statusError{text: cmp.Or(answer.Message, response.Status), status: response.StatusCode}
}

// statusError is an error response. It matches the same errdefs class as the client's error for that HTTP status.
type statusError struct {
	text   string
	status int
}

func (e *statusError) Error() string { return e.text }
func (e *statusError) Unwrap() error { return errhttp.ToNative(e.status) }

// drain reads the tail of a body, which lets its connection be used again.
func drain(body io.ReadCloser) {
	_, _ = io.CopyN(io.Discard, body, 4096)
	_ = body.Close()
}
