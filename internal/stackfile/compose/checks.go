package compose

import (
	"cmp"
	"strings"

	"github.com/distribution/reference"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/stackfile/compose/syntax"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/stackfile/tree"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// maxServiceName is Swarm's limit, with the stack's name in front.
const maxServiceName = 63

// checkServices finds what Swarm would refuse only when half the stack is
// deployed. It also notes which networks, configs and secrets are in use.
func (c *converter) checkServices(services []*tree.Node) error {
	c.used, c.images = map[use]bool{}, map[string]string{}
	declared := map[use]bool{{"networks", defaultNetwork}: true}
	for _, section := range []string{"networks", "volumes", "configs", "secrets"} {
		for _, entry := range c.root.Get(section).Children() {
			declared[use{section, entry.Key}] = true
		}
	}
	names, ports := map[string]*tree.Node{}, portClaims{}
	for _, n := range services {
		if err := cmp.Or(
			c.checkName(n, names),
			c.checkImage(n),
			c.checkReferences(n, declared),
			checkTargets(n),
			ports.claim(n),
			c.checkMode(n),
			checkLabels(n.Get("deploy", "labels")),
		); err != nil {
			return err
		}
	}
	return c.useStackCheckSecrets(declared)
}

func (c *converter) checkName(n *tree.Node, taken map[string]*tree.Node) error {
	name, other := c.namespace.Scope(n.Key), taken[strings.ToLower(n.Key)]
	taken[strings.ToLower(n.Key)] = n
	switch {
	case !v1alpha1.IsSwarmName(name):
		return n.Errorf("Swarm takes no service named %s; "+
			"use letters, digits, - and _, and end with a letter or a digit", name)
	case len(name) > maxServiceName:
		return n.Errorf("the name %s has %d characters and Swarm takes %d; shorten it", name, len(name), maxServiceName)
	case other != nil:
		return n.Errorf("Swarm cannot tell it from %s, as it ignores case; rename one", other.Key)
	}
	return nil
}

func (c *converter) checkImage(n *tree.Node) error {
	image := n.Get("image")
	switch {
	case image.String() == "":
		return n.Nearest("image").Errorf("names no image, and Swarm builds none; " +
			"push the image to a registry, and give it as `image:`")
	case c.images[image.Text] != "":
		return nil
	}
	if _, err := reference.ParseAnyReference(image.Text); err != nil {
		return image.Errorf("%q is not an image reference; "+
			"write it like registry.example/app:1, with the name in lower case", image.Text)
	}
	c.images[image.Text] = image.Text
	if named, err := reference.ParseNormalizedNamed(image.Text); err == nil {
		c.images[image.Text] = reference.FamiliarString(reference.TagNameOnly(named))
	}
	return nil
}

// mention is a place where a service names something of the top level.
type mention struct {
	use
	at *tree.Node
}

func mentions(service *tree.Node) []mention {
	var found []mention
	for _, network := range service.Get("networks").Children() {
		found = append(found, mention{use{"networks", network.Key}, network})
	}
	if len(found) == 0 {
		found = append(found, mention{use{"networks", defaultNetwork}, service})
	}
	for _, mount := range service.Get("volumes").Children() {
		kind, source := mount.Get("type").String(), mount.Get("source").String()
		if (kind == "volume" && source != "") || (kind == "cluster" && !strings.HasPrefix(source, "group:")) {
			found = append(found, mention{use{"volumes", source}, mount})
		}
	}
	for _, section := range []string{"configs", "secrets"} {
		for _, mount := range service.Get(section).Children() {
			found = append(found, mention{use{section, mount.Get("source").String()}, mount})
		}
	}
	if config := service.Get("credential_spec", "config"); config.String() != "" {
		found = append(found, mention{use{"configs", config.Text}, config})
	}
	return append(found, checkSecrets(service)...)
}

// Used returns the keys of a top-level section that a service or a check names. The file is in the long form.
func Used(doc *manifest.Document, section string) map[string]bool {
	keys := map[string]bool{}
	if section == Section(spec.Secret) {
		for _, key := range spec.CheckSecrets(doc.Stack.Spec.Rollout) {
			keys[key] = true
		}
	}
	for _, service := range doc.Compose.Get("services").Children() {
		for _, m := range mentions(service) {
			if m.section == section {
				keys[m.key] = true
			}
		}
	}
	return keys
}

func (c *converter) checkReferences(n *tree.Node, declared map[use]bool) error {
	for _, m := range mentions(n) {
		switch {
		case declared[m.use]:
			c.used[m.use] = true
		case m.section == "volumes":
			return m.at.Errorf("%q is not declared; add it to the top-level volumes, or start a path with / or ./",
				m.key)
		default:
			return m.at.Errorf("%q is not declared; add it to the top-level %s", m.key, m.section)
		}
	}
	return nil
}

func checkTargets(n *tree.Node) error {
	for _, section := range []string{"volumes", "configs", "secrets"} {
		taken := map[string]*tree.Node{}
		for _, mount := range n.Get(section).Children() {
			target := cmp.Or(mount.Get("target").String(), mount.Get("source").String())
			if first := taken[target]; first != nil {
				return mount.Errorf("line %d mounts at %s too; keep one, or give each its own target",
					first.Line, target)
			}
			taken[target] = mount
		}
	}
	return nil
}

// portClaims holds the first use of each published port and protocol.
type portClaims map[[2]string]*tree.Node

// claim lets services share only a port that all publish in host mode.
func (claims portClaims) claim(n *tree.Node) error {
	for _, port := range n.Get("ports").Children() {
		ingress := syntax.PublishMode(port) == "ingress"
		if ingress && n.Get("deploy", "endpoint_mode").String() == "dnsrr" {
			return port.Errorf("a dnsrr service cannot use the routing mesh; " +
				"publish the port with mode: host, or use endpoint_mode: vip")
		}
		key := [2]string{port.Get("published").String(), syntax.Protocol(port)}
		switch first := claims[key]; {
		case key[0] == "":
		case first == nil:
			claims[key] = port
		case ingress || syntax.PublishMode(first) == "ingress" || first.Parent() == port.Parent():
			return port.Errorf("%s/%s is published by %s too, on line %d; choose another port",
				key[0], key[1], first.Parent().Parent().Key, first.Line)
		}
	}
	return nil
}

func (c *converter) checkMode(n *tree.Node) error {
	deploy := n.Get("deploy")
	mode := deploy.Get("mode").String()
	if replicas := deploy.Get("replicas"); replicas != nil && strings.HasPrefix(mode, "global") {
		return replicas.Errorf("a %s service runs one task on each node; remove replicas, or change the mode", mode)
	}
	if update := deploy.Get("update_config"); update != nil && strings.HasSuffix(mode, "-job") {
		c.warnings.Add(deploy.Take("update_config"), "is ignored, as Swarm refuses it for a job; remove it")
	}
	return nil
}

// checkLabels keeps a service from being mistaken for a controller, a canary or a check.
func checkLabels(labels *tree.Node) error {
	for _, label := range labels.Children() {
		switch label.Key {
		case v1alpha1.LabelRole, v1alpha1.LabelSiblingOf, v1alpha1.LabelTrial,
			v1alpha1.LabelSpecHash, v1alpha1.LabelTaskHash:
			return label.Errorf("only stackop sets this label; remove it")
		}
	}
	return nil
}
