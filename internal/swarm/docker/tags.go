package docker

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/registry"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/stackop/stackop/internal/swarm/engine"
)

var _ engine.TagReader = (*Engine)(nil)

// ReadTags implements engine.TagReader. Like the engine, it uses verified TLS for all but the engine's
// insecure registries.
func (d *Engine) ReadTags(ctx context.Context) func(image, auth string) (string, error) {
	settings := sync.OnceValue(func() *registry.ServiceConfig {
		info, _ := d.api.Info(ctx) // Without it, every registry counts as secure.
		return info.RegistryConfig
	})
	return func(image, auth string) (string, error) {
		named, err := reference.ParseNormalizedNamed(image)
		if err != nil {
			return "", engine.NewError(engine.ErrRefused, err.Error())
		}
		host := reference.Domain(named)
		if !d.sharesAddress(addressOf(host)) {
			return "", engine.WrapError(engine.ErrUnknownOutcome, host+" is on another network", engine.ErrNoRegistry)
		}
		ctx, cancel := context.WithTimeout(ctx, registryTimeout)
		defer cancel()
		digest, err := headTag(ctx, reference.TagNameOnly(named).String(), auth, isInsecure(host, settings()))
		return digest, headAnswer(err)
	}
}

// addressOf returns nil for a registry that has a name in DNS.
func addressOf(host string) net.IP {
	if bare, _, err := net.SplitHostPort(host); err == nil {
		host = bare
	}
	if host == "localhost" {
		return net.IPv4(127, 0, 0, 1)
	}
	return net.ParseIP(strings.Trim(host, "[]"))
}

// sharesAddress reports whether an address means the same here as on the manager. A private one may belong to a
// stranger on this machine's network, who must not be sent a login.
func (d *Engine) sharesAddress(ip net.IP) bool {
	switch {
	case ip.IsLoopback():
		return strings.HasPrefix(d.api.DaemonHost(), "unix://")
	case ip.IsPrivate():
		own, _ := net.InterfaceAddrs()
		return slices.ContainsFunc(own, func(address net.Addr) bool {
			network, ok := address.(*net.IPNet)
			return ok && network.Contains(ip)
		})
	default:
		return true
	}
}

func isInsecure(host string, settings *registry.ServiceConfig) bool {
	if settings == nil {
		return false
	}
	if index := settings.IndexConfigs[host]; index != nil {
		return !index.Secure
	}
	return slices.ContainsFunc(settings.InsecureRegistryCIDRs, func(network *registry.NetIPNet) bool {
		return (*net.IPNet)(network).Contains(addressOf(host))
	})
}

func headTag(ctx context.Context, image, auth string, insecure bool) (string, error) {
	direct, through, options := registryTransport(insecure)
	defer direct.CloseIdleConnections()
	tag, err := name.NewTag(image, options...)
	if err != nil {
		return "", err
	}
	user, err := authenticator(auth)
	if err != nil {
		return "", err
	}
	found, err := remote.Head(tag, remote.WithContext(ctx), remote.WithTransport(through), remote.WithAuth(user),
		remote.WithRetryStatusCodes([]int{}...))
	if err != nil {
		return "", err
	}
	return found.Digest.String(), nil
}

// registryTransport returns the connections to close, the transport to use, and how to read the registry's name.
func registryTransport(insecure bool) (*http.Transport, http.RoundTripper, []name.Option) {
	direct := &http.Transport{Proxy: http.ProxyFromEnvironment}
	if !insecure {
		return direct, httpsOnly{direct}, nil
	}
	direct.TLSClientConfig = &tls.Config{InsecureSkipVerify: true}
	return direct, direct, []name.Option{name.Insecure}
}

func authenticator(auth string) (authn.Authenticator, error) {
	login, err := registry.DecodeAuthConfig(auth)
	if err != nil {
		return nil, errors.New("the login is damaged")
	}
	if *login == (registry.AuthConfig{ServerAddress: login.ServerAddress}) {
		return authn.Anonymous, nil
	}
	return authn.FromConfig(authn.AuthConfig{
		Username: login.Username, Password: login.Password,
		IdentityToken: login.IdentityToken, RegistryToken: login.RegistryToken,
	}), nil
}

// httpsOnly stops the library from falling back on plain HTTP, which it does for any private address.
type httpsOnly struct{ next http.RoundTripper }

func (t httpsOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != "https" {
		return nil, errors.New("the engine does not list it as an insecure registry")
	}
	return t.next.RoundTrip(request)
}

func headAnswer(err error) error {
	answer, answered := errors.AsType[*transport.Error](err)
	switch {
	case err == nil:
		return nil
	case !answered || answer.StatusCode == http.StatusMethodNotAllowed:
		return engine.WrapError(engine.ErrUnknownOutcome, err.Error(), engine.ErrNoRegistry)
	case answer.StatusCode == http.StatusNotFound:
		return engine.NewError(engine.ErrNotFound, err.Error())
	case answer.StatusCode == http.StatusUnauthorized, answer.StatusCode == http.StatusForbidden:
		return engine.NewError(engine.ErrRefused, err.Error())
	default:
		return engine.NewError(engine.ErrUnknownOutcome, err.Error())
	}
}
