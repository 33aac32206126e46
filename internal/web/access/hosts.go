package access

import (
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Hosts says under which names the page answers. Another site can point a name of its own
// at the page's address, and a browser would then take the page for a part of that site.
type Hosts struct {
	// Names are allowed besides localhost and the loopback addresses.
	Names []string
	// AnyAddress allows every IP address, since no site can take one of those for its own.
	AnyAddress bool
}

// Allows takes a request's Host. The port does not count, as a tunnel or a proxy changes it.
func (h Hosts) Allows(hostAndPort string) bool {
	host := strings.TrimSuffix((&url.URL{Host: hostAndPort}).Hostname(), ".")
	if address, err := netip.ParseAddr(host); err == nil && (address.IsLoopback() || h.AnyAddress) {
		return true
	}
	isHost := func(name string) bool { return strings.EqualFold(name, host) }
	return isHost("localhost") || slices.ContainsFunc(h.Names, isHost)
}

// ValidateHostNames refuses what no request's host could equal.
func ValidateHostNames(names []string) error {
	for _, name := range names {
		if len(validation.IsDNS1123Subdomain(strings.ToLower(name))) > 0 {
			return fmt.Errorf("%q is not a host name; write it like ops.example, with no scheme or port", name)
		}
	}
	return nil
}
