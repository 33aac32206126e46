package lab

import (
	"context"
	"net"
	"net/http"
	"testing"
	"time"
)

func (l *Lab) namespace(name string) string {
	return "/run/netns/lab-" + l.Name + "-" + name
}

// DialContext connects from the nodes' network to an IP address on it, such as a node's host-mode port.
func (l *Lab) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return l.dial(ctx, "hub", network, address)
}

func (l *Lab) dial(ctx context.Context, from, network, address string) (conn net.Conn, err error) {
	err = inNamespace(l.namespace(from), func() (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

// HTTP returns a client on the nodes' network. Each request has a connection of its own.
func (l *Lab) HTTP() *http.Client {
	return httpClient(l.DialContext)
}

func httpClient(dial func(ctx context.Context, network, address string) (net.Conn, error)) *http.Client {
	return &http.Client{Timeout: time.Minute, Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}
}

// Listen opens a free port at Gateway, which engines and tasks can reach. It closes when the test ends.
func (l *Lab) Listen(t testing.TB) net.Listener {
	t.Helper()
	var listener net.Listener
	err := inNamespace(l.namespace("hub"), func() (err error) {
		listener, err = net.Listen("tcp", Gateway+":0")
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// FreeAddress returns a free HOST:PORT at Gateway, for a server that Spawn starts.
func (l *Lab) FreeAddress(t testing.TB) string {
	t.Helper()
	listener := l.Listen(t)
	_ = listener.Close()
	return listener.Addr().String()
}
