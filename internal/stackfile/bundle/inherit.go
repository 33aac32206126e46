package bundle

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/stackop/stackop/internal/stackfile/compose/syntax"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/stackfile/tree"
)

// `docker stack deploy` has neither extends nor include, so both merge by Docker Compose's rules.
// Each function here merges own into base, and own wins.

// inheritDeclaration merges two services, networks, volumes, configs or secrets of one name.
func (l *loader) inheritDeclaration(base, own *tree.Node) {
	if own.Parent().Key == "services" {
		l.inheritService(base, own)
		return
	}
	// A config or a secret has one origin.
	isOrigin := func(field *tree.Node) bool {
		return isSource(field.Key) || (field.Key == "external" && field.IsTrue())
	}
	if slices.ContainsFunc(own.Children(), isOrigin) {
		base.Remove(isOrigin)
	}
	overlay(base, own, inheritField)
}

func (l *loader) inheritService(base, own *tree.Node) {
	overlay(base, own, func(old, entry *tree.Node) {
		switch {
		case entry.Key == manifest.Extension:
			set(old, mergeSettings(old, entry))
		case entry.Key == "command", entry.Key == "entrypoint", entry.Key == "logging" && driversDiffer(old, entry):
			set(old, entry)
		case entry.Key == "depends_on":
			overlay(old, entry, l.inheritDependency)
		case entry.Key == "extra_hosts":
			dropTaggedHosts(old, entry)
			inheritField(old, entry)
		default:
			inheritField(old, entry)
		}
	})
}

// inheritDependency takes a name alone for the default condition, not for the lack of one.
func (l *loader) inheritDependency(old, entry *tree.Node) {
	if len(entry.Children()) > 0 {
		inheritField(old, entry)
		return
	}
	if old.Get("condition").String() == syntax.Completed {
		l.warnings.Advise(entry, "replaces the condition %s of line %d of %s; repeat the condition, or remove the name",
			syntax.Completed, old.Line, old.File)
	}
	set(old, entry)
}

func inheritField(old, entry *tree.Node) {
	switch {
	case old.Kind == tree.Mapping && entry.Kind == tree.Mapping:
		overlay(old, entry, inheritField)
	case old.Kind != tree.List || entry.Kind != tree.List || entry.Key == "test":
		set(old, entry)
	default:
		old.SetList(lastOfEach(slices.Concat(old.Children(), entry.Children()), itemKey, nil))
	}
}

// itemKey tells the items of a list apart. Of two with one key, the later replaces the earlier.
func itemKey(item *tree.Node) string {
	field := func(key string) string { return item.Get(key).String() }
	switch item.Parent().Key {
	case "volumes":
		return path.Clean(field("target"))
	case "configs":
		return mountPath("/", cmp.Or(field("target"), field("source")))
	case "secrets":
		return mountPath("/run/secrets", cmp.Or(field("target"), field("source")))
	case "ports":
		address := cmp.Or(field("host_ip"), "0.0.0.0")
		return fmt.Sprintf("%s:%s:%s/%s", address, field("published"), field("target"), syntax.Protocol(item))
	case "env_file", "label_file":
		return field("path")
	case "config": // of a network's ipam
		return field("subnet")
	}
	return fmt.Sprint(item.Value())
}

// mountPath is where in the container a target lies, if a relative one starts from dir.
func mountPath(dir, target string) string {
	if path.IsAbs(target) {
		return path.Clean(target)
	}
	return path.Join(dir, target)
}
