// Package compose turns a manifest into the specs that `docker stack deploy`
// would send, through docker/cli's own loader and converter.
//
// It is pure: it reads no file and no environment, and logs nothing. Whatever
// would make the loader do so is refused or rewritten first, by package syntax.
package compose

import (
	"cmp"
	"slices"
	"strings"

	"github.com/docker/cli/cli/compose/convert"
	"github.com/docker/cli/cli/compose/loader"
	"github.com/docker/cli/cli/compose/types"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/stackfile/compose/syntax"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/stackfile/tree"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// Convert returns all that doc asks of an engine with this API version, or of
// the newest if there is none. Images are not pinned and hashes are not set.
// Every error is a *manifest.Error. It does not change doc.
func Convert(doc *manifest.Document, apiVersion string) (*spec.Stack, error) {
	c := converter{
		root:      doc.Compose.Clone(),
		settings:  doc.Stack.Spec,
		namespace: convert.NewNamespace(doc.Stack.Name),
		variables: manifest.Variables{Values: doc.Stack.Spec.Variables},
	}
	c.settings.Default()
	stack, err := c.stack(apiVersion)
	if err != nil {
		return nil, c.warnings.Explain(err)
	}
	stack.Warnings = slices.Concat(doc.Warnings, c.warnings.List())
	return stack, nil
}

// converter is the state of one call to Convert.
type converter struct {
	root      *tree.Node
	settings  v1alpha1.StackSpec
	namespace convert.Namespace
	variables manifest.Variables
	warnings  tree.Warnings

	// declared holds the top-level sections, as the loader reads them.
	declared types.Config
	// used holds the keys, in each of those sections, that some service names.
	used map[use]bool
	// secretNames gives, for each secret's key, the name by which a check refers to it.
	secretNames map[string]string
	// images gives each reference as Docker's client sends it: in its short form, with a tag.
	images map[string]string
}

type use struct{ section, key string }

func (c *converter) stack(apiVersion string) (*spec.Stack, error) {
	if err := c.prepare(apiVersion); err != nil {
		return nil, err
	}
	stack := &spec.Stack{
		Name:         c.namespace.Name(),
		Adopt:        c.settings.Adopt,
		Prune:        c.settings.Prune,
		Drift:        c.settings.Drift,
		HistoryLimit: *c.settings.HistoryLimit,
	}
	nodes := sortedEntries(c.root.Get("services"))
	err := c.checkServices(nodes)
	if err != nil {
		return nil, err
	}
	c.dropUnused()
	if err = c.checkSize(nodes); err != nil {
		return nil, err
	}
	if stack.Objects, err = c.objects(); err != nil {
		return nil, err
	}
	if stack.Networks, err = c.networks(); err != nil {
		return nil, err
	}
	if c.declared.Volumes, err = loader.LoadVolumes(c.root.Get("volumes").Map(), ""); err != nil {
		return nil, dockerError(c.root.Get("volumes"), err)
	}
	if stack.Services, err = c.services(nodes); err != nil {
		return nil, err
	}
	return stack, nil
}

// prepare leaves in c.root only what the loader should see.
func (c *converter) prepare(apiVersion string) error {
	DropExtensions(c.root)
	if err := manifest.Interpolate(c.root, c.variables, &c.warnings); err != nil {
		return err
	}
	SelectProfiles(c.root, strings.Split(c.variables.Values[ProfilesVariable], ","), &c.warnings)
	if err := syntax.Reduce(c.root, apiVersion, &c.warnings); err != nil {
		return err
	}
	if len(c.root.Get("services").Children()) == 0 {
		return &manifest.Error{
			Position: c.root.Nearest("services").Position,
			Field:    "services",
			Cause:    "the stack has none; add one, or use `stackop delete` to remove a stack",
		}
	}
	return nil
}

// dropUnused removes what no service names, so that the loader does not read it. A volume exists only where it is
// mounted, so it gets no warning.
func (c *converter) dropUnused() {
	for _, section := range []string{"networks", "volumes", "configs", "secrets"} {
		c.root.Get(section).Remove(func(n *tree.Node) bool {
			unused := !c.used[use{section, n.Key}]
			if unused && section != "volumes" && !n.Get("external").IsTrue() {
				WarnUnused(n, &c.warnings)
			}
			return unused
		})
	}
}

// WarnUnused says that a declared network, config or secret will not exist.
func WarnUnused(n *tree.Node, warnings *tree.Warnings) {
	warnings.Add(n, "is not created, as no service uses it; use it, or remove it")
}

// DropExtensions removes the top-level x- keys. They hold anchors, which have
// been expanded already, so a variable that only they use is not missed.
func DropExtensions(root *tree.Node) {
	root.Remove(func(entry *tree.Node) bool { return strings.HasPrefix(entry.Key, "x-") })
}

func sortedEntries(n *tree.Node) []*tree.Node {
	return slices.SortedFunc(slices.Values(n.Children()), func(a, b *tree.Node) int {
		return cmp.Compare(a.Key, b.Key)
	})
}

// dockerError gives a line to an error of docker/cli's that no check of ours caught first.
func dockerError(n *tree.Node, err error) error {
	return n.Errorf("Docker refuses it (%v); correct that field", err)
}
