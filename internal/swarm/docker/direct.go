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
	"os"
	"path"
	"strings"
	"sync/atomic"

	"github.com/containerd/errdefs/pkg/errhttp"
	"github.com/docker/docker/api"
	"github.com/docker/docker/api/types/registry"
	"github.com/docker/docker/api/types/versions"
	"github.com/docker/docker/client"
)

// direct makes the few requests that the client library gets in the way of:
// it rewrites a service's image, decodes whole specs where a count is wanted,
// and cannot say whether an event stream opened. Connections still come from
// the client, so TLS and ssh work as they do there.
type direct struct {
	api  client.APIClient
	http *http.Client
	// root is the URL that every API version is under. It is set once the version has been negotiated.
	root atomic.Pointer[url.URL]
	// engineVersion is the engine's own API version, as its last answer gave it.
	engineVersion atomic.Pointer[string]
	// pinned is set if DOCKER_API_VERSION chooses the version of every request.
	pinned bool
}

// target is where a request goes.
type target struct {
	// apiVersion is the negotiated one if empty.
	apiVersion string
	route      string
	query      url.Values
}

func newDirect(api client.APIClient) *direct {
	transport := newTransport()
	transport.DisableCompression = true
	transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
		return api.Dialer()(ctx)
	}
	return &direct{
		api: api, http: &http.Client{Transport: transport, CheckRedirect: client.CheckRedirect},
		pinned: os.Getenv(client.EnvOverrideAPIVersion) != "",
	}
}

// newerVersion is the highest API version that may be used, if that can have fields which our types lack.
// Otherwise it is empty.
func (d *direct) newerVersion(ctx context.Context) (string, error) {
	if _, err := d.negotiate(ctx); err != nil {
		return "", err
	}
	highest := *d.engineVersion.Load()
	if d.pinned {
		highest = d.api.ClientVersion()
	}
	if versions.GreaterThan(highest, api.DefaultVersion) {
		return highest, nil
	}
	return "", nil
}

// get returns the body of a successful answer, which the caller closes.
func (d *direct) get(ctx context.Context, to target) (io.ReadCloser, error) {
	request, err := d.request(ctx, http.MethodGet, to, nil)
	if err != nil {
		return nil, err
	}
	return d.send(request)
}

func (d *direct) post(ctx context.Context, to target, body []byte, auth string) (io.ReadCloser, error) {
	request, err := d.request(ctx, http.MethodPost, to, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if auth != "" {
		request.Header.Set(registry.AuthHeader, auth)
	}
	return d.send(request)
}

func (d *direct) request(ctx context.Context, method string, to target, body io.Reader) (*http.Request, error) {
	address, err := d.negotiate(ctx)
	if err != nil {
		return nil, err
	}
	address.Path = path.Join("/", address.Path, "v"+cmp.Or(to.apiVersion, d.api.ClientVersion()), to.route)
	address.RawQuery = to.query.Encode()
	return http.NewRequestWithContext(ctx, method, address.String(), body)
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
	d.engineVersion.Store(&ping.APIVersion)
	d.root.Store(&root)
	return root, nil
}

func (d *direct) send(request *http.Request) (io.ReadCloser, error) {
	response, err := d.http.Do(request) //nolint:bodyclose // The caller closes it, or drain does.
	if err != nil {
		return nil, err
	}
	// An engine can be upgraded under a controller that reaches it over the network.
	if version := response.Header.Get("Api-Version"); version != "" {
		d.engineVersion.Store(&version)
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
