// Package syntax checks a Compose file and rewrites it in one long form, which
// docker/cli's loader takes. It replaces that loader's JSON schema, which
// knows no lines, no fixes and none of today's syntax.
//
// In the long form every value has its own type, ports, volumes, configs and
// secrets are lists of mappings, commands are lists, and environment, labels,
// sysctls, networks and depends_on are mappings.
package syntax

import (
	"maps"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/versions"

	"github.com/stackop/stackop/internal/stackfile/tree"
)

// The limits on one stack.
const (
	// MaxEntries is for services, and for each other top-level section.
	MaxEntries = 5_000
	// MaxPorts counts every port of a range.
	MaxPorts = 30_000
)

// The tags by which one Compose file undoes part of an earlier one.
const (
	TagReset    = "!reset"
	TagOverride = "!override"
)

// Normalize puts an interpolated file in the long form. The file may be one of
// several, so nothing is required of it, and what Swarm ignores stays in it.
func Normalize(root *tree.Node, warnings *tree.Warnings) error {
	return file(&walk{warnings: warnings}, root)
}

// Reduce is Normalize for a whole stack. It also takes out, with a warning,
// whatever an engine of this API version would ignore. No version is the newest.
func Reduce(root *tree.Node, apiVersion string, warnings *tree.Warnings) error {
	return file(&walk{warnings: warnings, reduce: true, apiVersion: apiVersion}, root)
}

// walk is the state of one walk over a file.
type walk struct {
	warnings   *tree.Warnings
	reduce     bool
	apiVersion string
	ports      int
}

// A rule checks a node and rewrites it in place.
type rule func(p *walk, n *tree.Node) error

// discard has the rule of n's parent remove n.
func discard(n *tree.Node) {
	n.Kind, n.Tag = tree.Null, ""
}

func discarded(n *tree.Node) bool {
	return n.Kind == tree.Null && n.Tag != TagReset
}

func (p *walk) apply(r rule, n *tree.Node) error {
	switch n.Tag {
	case "", TagOverride:
	case TagReset:
		if p.reduce {
			discard(n)
		}
		return nil
	default:
		// The tag is not repeated: it is most often a password without its quotes.
		p.warnings.Add(n, "YAML takes a word that starts with ! for a tag, and drops it; put quotes around the value")
		n.Tag = ""
	}
	return r(p, n)
}

// fields are the keys of a mapping. An empty one counts as absent.
type fields map[string]rule

// closed refuses any other key.
func (f fields) closed(p *walk, n *tree.Node) error {
	return f.check(p, n, func(entry *tree.Node) error {
		return entry.Unknown(slices.Sorted(maps.Keys(f)))
	})
}

// open warns of any other key, where `docker stack deploy` accepts it.
func (f fields) open(p *walk, n *tree.Node) error {
	return f.check(p, n, func(entry *tree.Node) error {
		p.warnings.Add(entry, "is ignored, as it is no field; check its spelling, or remove it")
		return nil
	})
}

func (f fields) check(p *walk, n *tree.Node, unknown func(*tree.Node) error) error {
	if n.Kind != tree.Mapping {
		return n.Mismatch("a mapping")
	}
	for _, entry := range n.Children() {
		var err error
		switch r, known := f[entry.Key]; {
		case !known && strings.HasPrefix(entry.Key, "x-"):
			discard(entry)
		case !known:
			err = unknown(entry)
			discard(entry)
		case entry.Kind != tree.Null:
			err = p.apply(r, entry)
		}
		if err != nil {
			return err
		}
	}
	n.Remove(discarded)
	return nil
}

// mapOf is a mapping whose keys the user chooses. Its rule also sees empty entries.
func mapOf(r rule) rule {
	return func(p *walk, n *tree.Node) error {
		if n.Kind != tree.Mapping {
			return n.Mismatch("a mapping")
		}
		for _, entry := range n.Children() {
			if err := p.apply(r, entry); err != nil {
				return err
			}
		}
		if p.reduce {
			n.Remove(discarded)
		}
		return nil
	}
}

func listOf(r rule) rule {
	return func(p *walk, n *tree.Node) error {
		if n.Kind != tree.List {
			return n.Mismatch("a list, with a dash and a space before each item")
		}
		for _, item := range n.Children() {
			if err := p.apply(r, item); err != nil {
				return err
			}
		}
		n.Remove(func(item *tree.Node) bool { return item.Kind == tree.Null || item.Tag == TagReset })
		return nil
	}
}

// oneOrList also takes a single item without its list.
func oneOrList(r rule) rule {
	return all(func(_ *walk, n *tree.Node) error {
		if n.IsScalar() {
			n.SetList([]*tree.Node{n.NewText(n.Text)})
		}
		return nil
	}, listOf(r))
}

// shortFor lets one value stand for a mapping that has it under key.
func shortFor(key string, r rule) rule {
	return func(p *walk, n *tree.Node) error {
		if n.IsScalar() {
			value := n.NewText(n.Text)
			n.SetMapping(nil)
			n.Set(key, value)
		}
		return r(p, n)
	}
}

// orEmpty reads a name with nothing after it as an empty mapping.
func orEmpty(r rule) rule {
	return func(p *walk, n *tree.Node) error {
		if n.Kind == tree.Null {
			n.SetMapping(nil)
		}
		return r(p, n)
	}
}

func all(rules ...rule) rule {
	return func(p *walk, n *tree.Node) error {
		for _, r := range rules {
			if err := r(p, n); err != nil {
				return err
			}
		}
		return nil
	}
}

func requires(keys ...string) rule {
	return func(_ *walk, n *tree.Node) error {
		for _, key := range keys {
			if entry := n.Get(key); entry == nil || (entry.Is(tree.String) && entry.Text == "") {
				return n.Errorf("has no %s; add it", key)
			}
		}
		return nil
	}
}

// kept is for a field that another package checks.
func kept(*walk, *tree.Node) error {
	return nil
}

// unneeded is for a field whose loss changes nothing.
func unneeded(_ *walk, n *tree.Node) error {
	discard(n)
	return nil
}

// ignored is for a field that never reaches Swarm. One that asks for nothing gets no warning.
func ignored(why string) rule {
	return func(p *walk, n *tree.Node) error {
		if !p.reduce {
			return nil
		}
		if (n.Text != "" && n.Text != "false") || len(n.Children()) > 0 {
			p.warnings.Add(n, "is ignored; %s", why)
		}
		discard(n)
		return nil
	}
}

// refused is for a field without which the service would not do what was meant.
func refused(why string) rule {
	return func(p *walk, n *tree.Node) error {
		if p.reduce {
			return n.Errorf("%s", why)
		}
		return nil
	}
}

// local is for a field that only the command line can resolve.
func local(r rule) rule {
	return all(refused("refers to a file or the environment, which the controllers never read; "+UseTheCLI), r)
}

// UseTheCLI is the fix for a stored manifest that is not self-contained.
const UseTheCLI = "deploy with `stackop apply`, or store what `stackop render` prints"

// since is for a field that older engines drop. Left in, it would look like drift for ever.
func since(apiVersion, engine string, r rule) rule {
	tooOld := ignored("it needs Docker Engine " + engine + ", so upgrade the managers or remove it")
	return func(p *walk, n *tree.Node) error {
		if p.olderThan(apiVersion) {
			return tooOld(p, n)
		}
		return r(p, n)
	}
}

func (p *walk) olderThan(apiVersion string) bool {
	return p.apiVersion != "" && versions.LessThan(p.apiVersion, apiVersion)
}

// Extension is the key of our settings in a Compose file.
const Extension = "x-stackop"
