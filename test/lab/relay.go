package lab

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/docker/docker/api/types/versions"
)

// RelayAPI is the API version of the engine that a relay plays.
const RelayAPI = "1.99"

var (
	versioned    = regexp.MustCompile(`^/v([0-9.]+)(/.*)$`)
	serviceWrite = regexp.MustCompile(`^/services/(create|[^/]+/update)$`)
	specRead     = regexp.MustCompile(`^/(services|tasks)(/[^/]+)?$`)
)

// Relay returns the same manager, behind a relay that plays a newer engine until the test ends.
//
// A service has more fields there: SwapBytes and MemorySwappiness, as in Engine 29, and any whose name starts with
// Future. Only a request at RelayAPI sees them, and a write at an older version clears them. Changing one
// in the task template restarts the tasks. As in Engine 29, a list of networks has no containers.
func (n *Node) Relay(t testing.TB) *Node {
	t.Helper()
	return n.behind(t, "relay", relay{engineAPI: n.APIVersion(t), transport: n.transport()})
}

// Calls counts what a client asks of an engine.
type Calls struct{ Reads, Writes atomic.Int64 }

// Counted returns the same manager, behind a relay that counts the calls until the test ends.
func (n *Node) Counted(t testing.TB) (*Node, *Calls) {
	t.Helper()
	calls, proxy := &Calls{}, httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "docker"})
	proxy.Transport, proxy.FlushInterval, proxy.ErrorLog = n.transport(), -1, log.New(io.Discard, "", 0)
	return n.behind(t, "counted", http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Method == http.MethodGet || request.Method == http.MethodHead {
			calls.Reads.Add(1)
		} else {
			calls.Writes.Add(1)
		}
		proxy.ServeHTTP(w, request)
	})), calls
}

func (n *Node) behind(t testing.TB, name string, handler http.Handler) *Node {
	t.Helper()
	relayed := n.at(strings.TrimSuffix(n.socket, ".sock") + "-" + name + ".sock")
	listener, err := net.Listen("unix", relayed.socket)
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return relayed
}

// APIVersion is the engine's own, which may be higher than our client's.
func (n *Node) APIVersion(t testing.TB) string {
	t.Helper()
	ping, err := n.API(t).Ping(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return ping.APIVersion
}

func (n *Node) transport() *http.Transport {
	return &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", n.socket)
	}}
}

type relay struct {
	engineAPI string
	transport http.RoundTripper
}

func (r relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	version, route := RelayAPI, request.URL.Path
	if parts := versioned.FindStringSubmatch(route); parts != nil {
		version, route = parts[1], parts[2]
	}
	isNewest := version == RelayAPI
	if versions.GreaterThan(version, r.engineAPI) {
		request.URL.Path = route // With no version, the engine uses its own.
	}
	if request.Method == http.MethodPost && serviceWrite.MatchString(route) {
		var err error
		if request.Body, request.ContentLength, err = editJSON(request.Body, func(spec any) { stow(spec, isNewest) }); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
	}
	proxy := httputil.ReverseProxy{
		Transport: r.transport, FlushInterval: -1,
		Rewrite: func(p *httputil.ProxyRequest) { p.Out.URL.Scheme, p.Out.URL.Host = "http", "engine" },
		ModifyResponse: func(response *http.Response) (err error) {
			response.Header.Set("Api-Version", RelayAPI)
			if edit := answerEdit(route, isNewest); edit != nil && request.Method == http.MethodGet && response.StatusCode == http.StatusOK {
				response.Body, response.ContentLength, err = editJSON(response.Body, edit)
				response.Header.Set("Content-Length", strconv.FormatInt(response.ContentLength, 10))
			}
			return err
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, err.Error(), http.StatusBadGateway)
		},
	}
	proxy.ServeHTTP(w, request)
}

// answerEdit returns nil for a route whose answers pass as they are.
func answerEdit(route string, isNewest bool) func(any) {
	switch {
	case specRead.MatchString(route):
		return func(answer any) { unstow(answer, isNewest) }
	case route == "/version":
		return func(answer any) { asObject(answer)["ApiVersion"] = RelayAPI }
	case route == "/networks":
		return func(answer any) {
			for _, network := range children(answer) {
				delete(asObject(network), "Containers")
			}
		}
	default:
		return nil
	}
}

func editJSON(body io.ReadCloser, edit func(any)) (io.ReadCloser, int64, error) {
	defer func() { _ = body.Close() }()
	document, err := decode(body)
	if err != nil {
		return nil, 0, err
	}
	edit(document)
	text, err := json.Marshal(document)
	return io.NopCloser(bytes.NewReader(text)), int64(len(text)), err
}

func decode(r io.Reader) (document any, err error) {
	decoder := json.NewDecoder(r)
	decoder.UseNumber()
	err = decoder.Decode(&document)
	return document, err
}
