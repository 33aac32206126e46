package compose

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/docker/cli/cli/compose/convert"
	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/stackfile/tree"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// MaxSecretBytes is the most data that Swarm keeps in one secret.
const MaxSecretBytes = 500*1024 - 1

const (
	maxObjectName = 64
	// suffixBytes of a digest end a content name.
	suffixBytes = 8
)

var objectName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9._-]*$`)

// Content is a config or a secret that belongs to a stack, and is named by what it holds.
type Content struct {
	// Stock is the name that `docker stack deploy` would give it.
	Stock string
	// Inline has our labels beside the user's.
	spec.Inline
}

// Describe reads n, the long form of a config or a secret that is not
// external. A secret that a driver provides has no data.
func Describe(stack string, kind spec.ObjectKind, n *tree.Node, data []byte) (*Content, error) {
	content := &Content{
		Stock:  cmp.Or(n.Get("name").String(), convert.NewNamespace(stack).Scope(n.Key)),
		Inline: spec.Inline{Data: data, Labels: ContentLabels(stack, textMap(n.Get("labels")))},
	}
	if driver := n.Get("template_driver").String(); driver != "" {
		content.Templating = &swarm.Driver{Name: driver}
	}
	if driver := n.Get("driver").String(); driver != "" {
		content.Driver = &swarm.Driver{Name: driver, Options: textMap(n.Get("driver_opts"))}
	}
	most := manifest.MaxConfigBytes
	if kind == spec.Secret {
		most = MaxSecretBytes
	}
	switch {
	case !objectName.MatchString(content.Stock):
		return nil, n.Nearest("name").Errorf("Swarm takes no %s named %q; "+
			"use letters and digits, with . - or _ between them", kind, content.Stock)
	case len(data) == 0 && content.Driver == nil:
		return nil, n.Errorf("is empty, and Swarm takes no empty %s; give it some content", kind)
	case len(data) > most:
		return nil, n.Errorf("has more than the %d bytes that Swarm takes in a %s; put it in the image or on a volume",
			most, kind)
	}
	return content, nil
}

// ContentLabels returns a user's labels with those that make an object the stack's content.
func ContentLabels(stack string, user map[string]string) map[string]string {
	labels := map[string]string{}
	maps.Copy(labels, user)
	labels[v1alpha1.LabelKind] = string(v1alpha1.KindContent)
	labels[v1alpha1.LabelStack] = stack
	labels[v1alpha1.LabelNamespace] = stack
	return labels
}

// Digest is a hash of everything about the object, its stack included, so that no two
// stacks share one. It is fast, so it must not name a secret as it is.
//
// A change to this format would rename every object and restart its consumers.
func (c *Content) Digest() []byte {
	sum := sha256.New()
	write := func(texts ...string) {
		for _, text := range texts {
			fmt.Fprintf(sum, "%d:%s", len(text), text)
		}
	}
	writeMap := func(kind string, entries map[string]string) {
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			write(kind, key, entries[key])
		}
	}
	write(c.Stock, string(c.Data))
	writeMap("label", c.Labels)
	if c.Templating != nil {
		write("templating", c.Templating.Name)
	}
	if c.Driver != nil {
		write("driver", c.Driver.Name)
		writeMap("option", c.Driver.Options)
	}
	return sum.Sum(nil)
}

// Name is the name in Stock, cut short if need be, and the start of a digest.
func (c *Content) Name(digest []byte) string {
	suffix := "-" + hex.EncodeToString(digest[:suffixBytes])
	return strings.TrimRight(c.Stock[:min(len(c.Stock), maxObjectName-len(suffix))], "._-") + suffix
}

func textMap(n *tree.Node) map[string]string {
	if len(n.Children()) == 0 {
		return nil
	}
	entries := make(map[string]string, len(n.Children()))
	for _, entry := range n.Children() {
		entries[entry.Key] = entry.String()
	}
	return entries
}
