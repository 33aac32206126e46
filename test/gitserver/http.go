package gitserver

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
)

// Path is where an HTTP server has the repository.
const Path = "/ops/infra.git"

// HTTPOptions say how to serve a repository. The zero value is plain HTTP on a free loopback port, with no login.
type HTTPOptions struct {
	// Listener is closed with the server.
	Listener net.Listener
	// Host is the host in the URL and in the certificate. It defaults to the listener's address.
	Host string
	// TLS serves HTTPS, with an authority of its own.
	TLS bool
	// Token is the password that every request must have, under any user name.
	Token string
	// V0 makes the server ignore a client's wish for protocol version 2.
	V0 bool
	// Wrap puts a handler in front of the server's own, for redirects, faults or a forge's API.
	Wrap func(http.Handler) http.Handler
}

// HTTPServer is git http-backend behind a web server.
type HTTPServer struct {
	// URL is the repository's.
	URL string
	// CA is the certificate of the authority, in PEM, if the server has TLS.
	CA []byte

	options HTTPOptions
	backend http.Handler
	server  *httptest.Server

	requests, fetches, connections, sent atomic.Int64

	mu sync.Mutex
	// resumed is not nil during a stall, and is closed at its end.
	resumed chan struct{}
}

// StartHTTP serves the repository, for reading only, until the test ends.
func (r *Repo) StartHTTP(options HTTPOptions) *HTTPServer {
	r.t.Helper()
	s := &HTTPServer{options: options, backend: &cgi.Handler{
		Path: program(r.t, "git"), Args: []string{"http-backend"}, Root: Path, Dir: r.Dir,
		Env:    append(Env(), "GIT_PROJECT_ROOT="+r.Dir, "GIT_HTTP_EXPORT_ALL=1"),
		Stderr: io.Discard, Logger: log.New(io.Discard, "", 0),
	}}
	var handler http.Handler = http.HandlerFunc(s.serve)
	if options.Wrap != nil {
		handler = options.Wrap(handler)
	}
	s.server = httptest.NewUnstartedServer(handler)
	s.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	if options.Listener != nil {
		check(r.t, s.server.Listener.Close())
		s.server.Listener = options.Listener
	}
	host, port, err := net.SplitHostPort(s.server.Listener.Addr().String())
	check(r.t, err)
	host = cmp.Or(options.Host, host)

	if options.TLS {
		var certificate tls.Certificate
		certificate, s.CA = newCertificate(r.t, host)
		s.server.TLS, s.server.EnableHTTP2 = &tls.Config{Certificates: []tls.Certificate{certificate}}, true
		s.server.StartTLS()
		s.URL = "https://" + net.JoinHostPort(host, port) + Path
	} else {
		s.server.Start()
		s.URL = "http://" + net.JoinHostPort(host, port) + Path
	}
	r.t.Cleanup(s.Close)
	return s
}

// Close stops the server before the test ends.
func (s *HTTPServer) Close() {
	s.Stall(false)
	s.server.CloseClientConnections()
	s.server.Close()
}

// Requests counts the requests so far, refused ones too.
func (s *HTTPServer) Requests() int { return int(s.requests.Load()) }

// Fetches counts the requests that asked for objects.
func (s *HTTPServer) Fetches() int { return int(s.fetches.Load()) }

// Connections counts the connections that were accepted.
func (s *HTTPServer) Connections() int { return int(s.connections.Load()) }

// BytesSent counts the bytes of git's answers.
func (s *HTTPServer) BytesSent() int64 { return s.sent.Load() }

// Stall sets whether requests wait unanswered. Those that still wait when the stall ends are answered.
func (s *HTTPServer) Stall(stall bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case stall && s.resumed == nil:
		s.resumed = make(chan struct{})
	case !stall && s.resumed != nil:
		close(s.resumed)
		s.resumed = nil
	}
}

func (s *HTTPServer) serve(w http.ResponseWriter, request *http.Request) {
	s.requests.Add(1)
	body, err := io.ReadAll(request.Body)
	if err != nil || !s.waitOutStall(request) {
		return
	}
	if _, password, _ := request.BasicAuth(); s.options.Token != "" && password != s.options.Token {
		w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		http.Error(w, "wrong token", http.StatusUnauthorized)
		return
	}
	if !strings.HasPrefix(request.URL.Path, Path+"/") {
		http.NotFound(w, request)
		return
	}
	if bytes.Contains(body, []byte("want ")) {
		s.fetches.Add(1)
	}
	if s.options.V0 {
		request.Header.Del("Git-Protocol")
	}
	// CGI takes no chunked request.
	request.Body, request.ContentLength, request.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	s.backend.ServeHTTP(countingWriter{w, &s.sent}, request)
}

// waitOutStall returns false if the client leaves first.
func (s *HTTPServer) waitOutStall(request *http.Request) bool {
	s.mu.Lock()
	resumed := s.resumed
	s.mu.Unlock()
	if resumed == nil {
		return true
	}
	select {
	case <-resumed:
		return true
	case <-request.Context().Done():
		return false
	}
}

type countingWriter struct {
	http.ResponseWriter
	count *atomic.Int64
}

// Write flushes, so that git's keep-alive packets reach the client.
func (w countingWriter) Write(data []byte) (int, error) {
	w.count.Add(int64(len(data)))
	n, err := w.ResponseWriter.Write(data)
	if flusher, ok := w.ResponseWriter.(http.Flusher); ok {
		flusher.Flush()
	}
	return n, err
}
