package syntax

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/go-connections/nat"

	"github.com/stackop/stackop/internal/stackfile/tree"
)

var longPort = all(fields{
	"target":       integer(1, 65535),
	"published":    text,
	"protocol":     wordOrDefault("tcp", "udp", "sctp"),
	"mode":         wordOrDefault("ingress", "host"),
	"host_ip":      text,
	"name":         unneeded,
	"app_protocol": unneeded,
}.closed, requires("target"))

// ports becomes a list with one mapping for each port of a range.
func ports(p *walk, n *tree.Node) error {
	var expanded []*tree.Node
	err := listOf(func(p *walk, item *tree.Node) error {
		expand := shortPorts
		if !item.IsScalar() {
			expand = longPorts
		}
		each, err := expand(p, item)
		p.ports += len(each)
		if p.ports > MaxPorts {
			return item.Errorf("the stack publishes more than %d ports; use smaller ranges, or the host network",
				MaxPorts)
		}
		for _, port := range each {
			p.dropAddress(item, port)
		}
		expanded = append(expanded, each...)
		return err
	})(p, n)
	if err != nil {
		return err
	}
	seen := make(map[[4]string]bool, len(expanded))
	n.SetList(slices.DeleteFunc(expanded, func(port *tree.Node) bool {
		key := [4]string{port.Get("published").String(), port.Get("target").Text, Protocol(port), PublishMode(port)}
		repeated := seen[key] && key[0] != ""
		seen[key] = true
		return repeated
	}))
	return nil
}

// PreviewPorts puts a list of ports in the long form. Unlike a service's own, they have no
// older meaning to keep, so an address that Swarm would ignore is an error.
func PreviewPorts(n *tree.Node) error {
	if err := ports(&walk{warnings: &tree.Warnings{}}, n); err != nil {
		return err
	}
	for _, port := range n.Children() {
		if address := port.Take("host_ip").String(); address != "" && !net.ParseIP(address).IsUnspecified() {
			return port.Errorf("Swarm cannot bind to %s, so the port would be public; drop the address", address)
		}
		port.Take("name")
		port.Take("app_protocol")
	}
	return nil
}

// Protocol is that of a port in the long form.
func Protocol(port *tree.Node) string {
	return cmp.Or(port.Get("protocol").String(), "tcp")
}

// PublishMode is that of a port in the long form.
func PublishMode(port *tree.Node) string {
	return cmp.Or(port.Get("mode").String(), "ingress")
}

func (p *walk) dropAddress(item, port *tree.Node) {
	if !p.reduce || port.Get("host_ip") == nil {
		return
	}
	if address := port.Take("host_ip").Text; address != "" && !net.ParseIP(address).IsUnspecified() {
		p.warnings.Add(item, "Swarm cannot bind to %s, so the port will be public, on every interface; "+
			"remove the port or firewall it, and drop the address", address)
	}
}

func longPorts(p *walk, item *tree.Node) ([]*tree.Node, error) {
	if err := longPort(p, item); err != nil {
		return nil, err
	}
	published := item.Take("published")
	ports, ok := publishAs(item, published.String())
	if !ok {
		return nil, published.Errorf("is not a port; write a number up to 65535, or a range like 8000-8009")
	}
	return ports, nil
}

func shortPorts(_ *walk, item *tree.Node) ([]*tree.Node, error) {
	mappings, err := nat.ParsePortSpec(item.Text)
	if err != nil {
		return nil, item.Errorf("%q is not a port (%v); write it like 8080:80 or 53:53/udp", item.Text, err)
	}
	slices.SortStableFunc(mappings, func(a, b nat.PortMapping) int { return cmp.Compare(a.Port, b.Port) })
	var ports []*tree.Node
	for _, mapping := range mappings {
		if mapping.Port.Int() == 0 {
			return nil, item.Errorf("has no port in the container; write it like 8080:80")
		}
		port := item.New(tree.Mapping)
		port.Set("target", number(item, mapping.Port.Int()))
		port.Set("protocol", item.NewText(mapping.Port.Proto()))
		port.Set("mode", item.NewText("ingress"))
		if mapping.Binding.HostIP != "" {
			port.Set("host_ip", item.NewText(mapping.Binding.HostIP))
		}
		each, _ := publishAs(port, mapping.Binding.HostPort) // ParsePortSpec has checked the range
		ports = append(ports, each...)
	}
	return ports, nil
}

// publishAs copies port for each number in a range. With none, or zero, Swarm chooses one.
func publishAs(port *tree.Node, numbers string) ([]*tree.Node, bool) {
	from, to, isRange := strings.Cut(cmp.Or(numbers, "0"), "-")
	if !isRange {
		to = from
	}
	first, firstErr := strconv.ParseUint(from, 10, 16)
	last, lastErr := strconv.ParseUint(to, 10, 16)
	if firstErr != nil || lastErr != nil || last < first {
		return nil, false
	}
	var ports []*tree.Node
	for published := first; published <= last; published++ {
		copied := port.Clone()
		if published != 0 {
			copied.Set("published", number(port, int(published)))
		}
		ports = append(ports, copied)
	}
	return ports, true
}

func number(at *tree.Node, value int) *tree.Node {
	n := at.New(tree.Int)
	n.SetInt(value)
	return n
}
