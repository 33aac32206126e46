package cli

import (
	"context"
	"fmt"
	"net"
	"net/http"
)

// probe is the health check of our services. The image holds no other program that could ask.
func probe(ctx context.Context, listen, path string, healthy int) error {
	host, port, err := net.SplitHostPort(listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	ctx, cancel := context.WithTimeout(ctx, optionalReadTimeout)
	defer cancel()
	url := "http://" + net.JoinHostPort(host, port) + path
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := new(http.Transport).RoundTrip(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != healthy {
		return fmt.Errorf("it is not healthy: %s", response.Status)
	}
	return nil
}
