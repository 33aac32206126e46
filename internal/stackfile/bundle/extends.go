package bundle

import (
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
		if s, err = l.base(s.project, file); err != nil {
			return err
		}
	}
	chain = append(chain, service)
	base := s.services[extends.Get("service").String()]
	switch {
	case !base.Is(tree.Mapping) || base.Tag == syntax.TagReset:
		return extends.Errorf("%s has no service %q; correct the name", s.root.File, extends.Get("service"))
	case slices.Contains(chain, base):
		return extends.Errorf("leads back to %s; remove one extends of the cycle", base.Key)
	}
	if err := l.extend(s, base, chain); err != nil {
		return err
	}
	merged := base.Clone()
	settle(merged)
	l.inherited += merged.Size()
	if l.inherited > tree.MaxValues {
		return extends.Errorf("the services inherit more than %d values; extend smaller ones", tree.MaxValues)
	}
	l.inheritService(merged, service)
	service.SetMapping(merged.Children())
	return nil
}

// base reads a file that extends names, once. Its paths start from its own directory.
func (l *loader) base(p *project, file *tree.Node) (*source, error) {
	path := filepath.Clean(file.Text)
	if s := p.bases[path]; s != nil {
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
	s := &source{root: root, dir: filepath.Dir(path), project: p}
	p.bases[path] = s
	return s, l.prepare(s)
}
