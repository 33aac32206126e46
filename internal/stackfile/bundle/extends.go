package bundle

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/stackop/stackop/internal/stackfile/compose/syntax"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/stackfile/tree"
)

// extend merges into a service of s the one that it extends. chain holds the services that are being extended from it,
// to detect a cycle.
func (l *loader) extend(s *source, service *tree.Node, chain []*tree.Node) error {
	extends := service.Take("extends")
	if extends == nil || extends.Tag == syntax.TagReset {
		return nil
	}
	if file := extends.Get("file"); file.String() != "" {
		var err error
		if s, err = l.base(file); err != nil {
			return err
		}
	}
	chain = append(chain, service)
	base := s.services[extends.Get("service").String()]
	switch {
	case !base.Is(tree.Mapping):
		return extends.Errorf("%s has no service %q; correct the name", s.root.File, extends.Get("service"))
	case slices.Contains(chain, base):
		return extends.Errorf("leads back to %s; remove one extends of the cycle", base.Key)
	}
	if err := l.extend(s, base, chain); err != nil {
		return err
	}
	merged := base.Clone()
	l.inherited += merged.Size()
	if l.inherited > tree.MaxValues {
		return extends.Errorf("the services inherit more than %d values; extend smaller ones", tree.MaxValues)
	}
	inherit(merged, service)
	service.SetMapping(merged.Children())
	return nil
}

// base reads a file that extends names, once. Its paths start from its own directory.
func (l *loader) base(file *tree.Node) (*source, error) {
	path := filepath.Clean(file.Text)
	if s := l.bases[path]; s != nil {
		return s, nil
	}
	data, err := l.readNamed(file)
	if err != nil {
		return nil, err
	}
	root, err := manifest.Parse(path, data)
	if err != nil {
		return nil, err
	}
	s := &source{root: root, dir: filepath.Dir(path)}
	l.bases[path] = s
	return s, l.prepare(s)
}

// inherit merges by Docker Compose's rules, since `docker stack deploy` has none for extends.
func inherit(base, own *tree.Node) {
	overlay(base, own, func(old, entry *tree.Node) {
		switch {
		case old.Kind != entry.Kind, entry.Kind != tree.List && entry.Kind != tree.Mapping:
			base.Set(entry.Key, entry)
		case entry.Key == manifest.Extension:
			mergeSettings(old, entry)
		case entry.Kind == tree.Mapping:
			inherit(old, entry)
		case entry.Key == "command" || entry.Key == "entrypoint" || entry.Key == "test":
			base.Set(entry.Key, entry)
		default:
			old.SetList(lastOfEach(slices.Concat(old.Children(), entry.Children()), itemKey, nil))
		}
	})
}

// itemKey tells the items of a list apart: a mount by its target, and any other by all that it says.
func itemKey(item *tree.Node) string {
	if !item.Is(tree.Mapping) {
		return item.Text
	}
	if list := item.Parent().Key; list == "volumes" || list == "configs" || list == "secrets" {
		return cmp.Or(item.Get("target").String(), item.Get("source").String())
	}
	return fmt.Sprint(item.Value())
}
