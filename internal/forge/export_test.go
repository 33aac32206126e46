package forge

import (
	"context"
	"net"
)

// PostThrough is Post with another way to connect, and with no proxy.
func (r Repository) PostThrough(ctx context.Context, dial Dial, s Status) error {
	transport, err := r.transport()
	if err != nil {
		return err
	}
	transport.DialContext, transport.Proxy = dial, nil
	return r.post(ctx, transport, s)
}

// Dial opens a connection.
type Dial = func(ctx context.Context, network, address string) (net.Conn, error)
