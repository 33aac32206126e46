package docker

import (
	"cmp"
	"net/http"
	"os"
	"path/filepath"

	"github.com/docker/docker/client"
)

// The client's own FromEnv swaps in a transport that keeps two idle
// connections, so the same variables are read here.

func newTransport() *http.Transport {
	return &http.Transport{MaxIdleConnsPerHost: idleConnections, IdleConnTimeout: idleTimeout}
}

func hostFromEnv() string {
	return cmp.Or(os.Getenv(client.EnvOverrideHost), client.DefaultDockerHost)
}

func tlsFromEnv(c *client.Client) error {
	dir := os.Getenv(client.EnvOverrideCertPath)
	if dir == "" {
		return nil
	}
	load := client.WithTLSClientConfig(filepath.Join(dir, "ca.pem"), filepath.Join(dir, "cert.pem"),
		filepath.Join(dir, "key.pem"))
	return load(c)
}
