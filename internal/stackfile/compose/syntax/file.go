package syntax

import (
	"regexp"
	"strings"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/stackfile/tree"
)

var file = all(notFirstFormat, fields{
	"version":  unneeded,
	"name":     text,
	"services": declared(service),
	"networks": all(withinLimit, mapOf(orEmpty(network))),
	"volumes":  declared(volume),
	"configs":  declared(config),
	"secrets":  declared(secret),
	"include":  include,
	"models":   ignored(notInSwarm),
}.closed)

var include = local(listOf(shortFor("path", all(fields{
	"path":              oneOrList(text),
	"project_directory": text,
	"env_file":          oneOrList(text),
}.closed, requires("path")))))

// notFirstFormat catches services at the top level, where the first Compose format had them.
func notFirstFormat(_ *walk, root *tree.Node) error {
	for _, entry := range root.Children() {
		if entry.Key != "services" && !strings.HasPrefix(entry.Key, "x-") && entry.Get("image").IsScalar() {
			return entry.Errorf("is a service at the top level; indent it under `services:`")
		}
	}
	return nil
}

func withinLimit(_ *walk, section *tree.Node) error {
	if n := len(section.Children()); n > MaxEntries {
		return section.Errorf("has %d entries and the limit is %d; split the stack", n, MaxEntries)
	}
	return nil
}

var legalKey = regexp.MustCompile(`^[a-zA-Z0-9._-]+$`)

// declared is a top-level section, whose keys become names in the swarm.
func declared(r rule) rule {
	return all(withinLimit, mapOf(all(func(_ *walk, n *tree.Node) error {
		if !legalKey.MatchString(n.Key) {
			return n.Errorf("is not a legal name; use letters, digits, - and _")
		}
		return nil
	}, orEmpty(r))))
}

var network = all(fields{
	"name":        text,
	"external":    external,
	"driver":      text,
	"driver_opts": pairs,
	"labels":      pairs,
	"internal":    boolean,
	"attachable":  boolean,
	"enable_ipv4": ignored(notInAStack),
	"enable_ipv6": ignored("create the network with `docker network create --ipv6`, and declare it external"),
	"ipam": fields{
		"driver":  text,
		"options": ignored(createItYourself),
		"config": listOf(fields{
			"subnet":        text,
			"gateway":       ignored(createItYourself),
			"ip_range":      ignored(createItYourself),
			"aux_addresses": ignored(createItYourself),
		}.closed),
	}.closed,
}.closed, externalName)

const createItYourself = "create the network with `docker network create`, and declare it external"

var volume = all(fields{
	"name":           text,
	"external":       external,
	"driver":         text,
	"driver_opts":    pairs,
	"labels":         pairs,
	"x-cluster-spec": ignored("create the volume with `docker volume create`"),
}.closed, externalName)

// The keys of a config's or a secret's x-stackop mapping, which `stackop apply` and `render` write.
const (
	// StockKey marks an external object as the stack's own content, and gives
	// the name that `docker stack deploy` would have used.
	StockKey = "stock"
	// EncodingKey is base64 where a config's content is not text.
	EncodingKey = "encoding"
	// SealedKey holds a secret's value, as `stackop seal` prints it.
	SealedKey = "sealed"
)

var config = all(fields{
	Extension:         fields{StockKey: text, EncodingKey: word("base64")}.closed,
	"name":            text,
	"external":        external,
	"labels":          pairs,
	"template_driver": text,
	"content":         text,
	"file":            local(text),
	"environment":     local(text),
}.closed, externalName, atMostOne("file", "environment", "content"))

var secret = all(fields{
	Extension:         fields{StockKey: text, SealedKey: all(text, sealed)}.closed,
	"name":            text,
	"external":        external,
	"labels":          pairs,
	"template_driver": text,
	"driver":          text,
	"driver_opts":     pairs,
	"content":         neverInline,
	"file":            local(text),
	"environment":     local(text),
}.closed, externalName, atMostOne("file", "environment", "driver"), sealedAlone)

// sealed never repeats the text, which may be the secret itself.
func sealed(_ *walk, n *tree.Node) error {
	if !v1alpha1.IsSealed(n.Text) {
		return n.Errorf("is not sealed, so anyone who can read this file has it; give the output of `stackop seal`")
	}
	return nil
}

func sealedAlone(_ *walk, n *tree.Node) error {
	value := n.Get(Extension, SealedKey)
	for _, key := range []string{"file", "environment", "driver", "external"} {
		if other := n.Get(key); value != nil && other.String() != "" && (key != "external" || other.IsTrue()) {
			return value.Errorf("cannot be given with %s; keep one of the two", key)
		}
	}
	return nil
}

func neverInline(_ *walk, n *tree.Node) error {
	return n.Errorf("anyone who can read a manifest would see the secret; " +
		"use file or environment with `stackop apply`, a value from `stackop seal`, or an external secret")
}

func external(p *walk, n *tree.Node) error {
	if n.Kind == tree.Mapping {
		return fields{"name": text}.closed(p, n)
	}
	return boolean(p, n)
}

// externalName rewrites the old `external: {name: x}`, and drops all that is
// said of an external object but its name.
func externalName(p *walk, n *tree.Node) error {
	flag := n.Get("external")
	if old := flag.Get("name"); old.String() != "" {
		if name := n.Get("name").String(); name != "" && name != old.Text {
			return old.Errorf("differs from name; keep name, and write `external: true`")
		}
		n.Set("name", old)
	}
	if flag.Is(tree.Mapping) {
		flag.SetBool(true)
	}
	if !flag.IsTrue() {
		return nil
	}
	for _, entry := range n.Children() {
		if entry.Key == "name" || entry.Key == "external" || entry.Key == Extension {
			continue
		}
		if entry.Text != "" || len(entry.Children()) > 0 {
			p.warnings.Add(entry, "is ignored, as what is external is used as it is found; remove one of the two")
		}
		discard(entry)
	}
	n.Remove(discarded)
	return nil
}
