package bundle

import (
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/stackfile/tree"
)

// The limits on all includes together. Without them, files that each include the next twice could take any time.
const (
	maxIncludes      = 1_000
	maxIncludedBytes = 64 << 20
)

// includeCost is what include has read and expanded so far. A file counts each time that it is included.
type includeCost struct{ files, values, bytes int }

func (c *includeCost) addTree(n *tree.Node) {
	c.values++
	c.bytes += len(n.Key) + len(n.Text)
	for _, child := range n.Children() {
		c.addTree(child)
	}
}

func (c *includeCost) check(at *tree.Node) error {
	switch {
	case c.files > maxIncludes:
		return at.Errorf("files are included more than %d times; include fewer", maxIncludes)
	case c.values > tree.MaxValues || c.bytes > maxIncludedBytes:
		return at.Errorf("the included files have more than %d values or %d bytes; split the stack",
			tree.MaxValues, maxIncludedBytes)
	}
	return nil
}

// sections are the parts of an included file that the including file gets.
var sections = []string{"services", "networks", "volumes", "configs", "secrets"}

// declaration names an entry of one of the sections.
type declaration struct{ section, name string }

func declarationOf(n *tree.Node) declaration {
	return declaration{n.Parent().Key, n.Key}
}

// include adds to s all that the entries under its include declare. As in Docker Compose, two declarations of one
// name are merged: s wins over what it includes, and an earlier entry over a later one.
func (l *loader) include(s *source) error {
	entries := s.root.Take("include")
	if isReset(entries) {
		return nil
	}
	dropTags(entries)
	for _, entry := range entries.Children() {
		included, err := l.readIncluded(s, entry)
		if err != nil {
			return err
		}
		for _, section := range sections {
			if theirs := included.Get(section); len(theirs.Children()) > 0 && !isReset(s.root.Get(section)) {
				l.adopt(s.root.Ensure(section), theirs)
			}
		}
	}
	return nil
}

// adopt puts the declarations of an included section under those of the including one.
func (l *loader) adopt(section, included *tree.Node) {
	entries := slices.Clone(section.Children())
	place := make(map[string]int, len(entries))
	for i, own := range entries {
		place[own.Key] = i
	}
	for _, theirs := range included.Children() {
		if i, declared := place[theirs.Key]; declared {
			entries[i] = l.mergeOverIncluded(theirs, entries[i])
		} else {
			entries = append(entries, theirs)
		}
	}
	section.SetMapping(entries)
}

// mergeOverIncluded warns of two declarations that differ, since they may share their name by accident.
func (l *loader) mergeOverIncluded(theirs, own *tree.Node) *tree.Node {
	if isTagged(own) || reflect.DeepEqual(theirs.Value(), own.Value()) {
		return own
	}
	if len(own.Children()) > 0 && len(theirs.Children()) > 0 {
		l.warnings.Add(own, "is merged over line %d of %s, which declares it too; "+
			"rename one, or list an override file after that file under path", theirs.Line, theirs.File)
	}
	l.inheritDeclaration(theirs, own)
	return theirs
}

// readIncluded reads the files of one entry as a project of their own, and merges them in order.
func (l *loader) readIncluded(s *source, entry *tree.Node) (*tree.Node, error) {
	paths := entry.Get("path").Children()
	if len(paths) == 0 {
		return nil, entry.Errorf("has no path; add it")
	}
	includers := append(slices.Clone(s.includers), filepath.Clean(s.root.File))
	for _, path := range paths {
		if err := l.locateIncluded(s, path, includers); err != nil {
			return nil, err
		}
	}
	dir := filepath.Dir(paths[0].Text)
	if own := entry.Get("project_directory"); own.String() != "" {
		s.locate(own)
		dir = own.Text
	}
	variables, err := l.includedVariables(s, entry, dir)
	if err != nil {
		return nil, err
	}
	p := &project{variables: variables, bases: map[string]*source{}, includers: includers}
	merged := entry.New(tree.Mapping)
	for _, path := range paths {
		root, err := l.parseIncluded(path)
		if err != nil {
			return nil, err
		}
		if err := l.resolve(&source{project: p, root: root, dir: dir}); err != nil {
			return nil, err
		}
		root.Take("name")
		root.Take("models")
		overlay(merged, root, func(old, section *tree.Node) { overlay(old, section, l.inheritDeclaration) })
	}
	settle(merged)
	l.bindVariables(merged, p)
	return merged, nil
}

// remote matches the addresses of the registries and repositories that Docker Compose can include from.
var remote = regexp.MustCompile(`^([a-z][a-z0-9+]+://|git@)`)

// locateIncluded makes a path under s's include independent of where s is, and refuses one that cannot be followed.
func (l *loader) locateIncluded(s *source, path *tree.Node, includers []string) error {
	switch {
	case path.Text == "":
		return path.Errorf("is empty; give the path of a Compose file")
	case remote.MatchString(path.Text):
		return path.Errorf("is an address, and only files can be included; download the file, and give its path")
	}
	s.locate(path)
	if start := slices.Index(includers, filepath.Clean(path.Text)); start >= 0 {
		return path.Errorf("closes the cycle %s > %s; remove one include of it",
			strings.Join(includers[start:], " > "), path.Text)
	}
	if len(includers) > tree.MaxDepth {
		return path.Errorf("includes are nested more than %d deep; flatten them", tree.MaxDepth)
	}
	l.included.files++
	return l.included.check(path)
}

func (l *loader) parseIncluded(path *tree.Node) (*tree.Node, error) {
	data, err := l.readNamed(path)
	if err != nil {
		return nil, err
	}
	root, err := manifest.Parse(path.Text, data)
	if err != nil {
		return nil, err
	}
	l.included.bytes += len(data)
	if manifest.IsManifest(root) {
		return nil, path.Errorf("%s is a manifest; include a Compose file", path.Text)
	}
	if settings := root.Get(manifest.Extension); settings != nil {
		l.warnings.Add(settings, "is ignored in an included file; move the stack's settings to the first file")
	}
	return root, nil
}

// bindVariables gives p's variables to the names that stand alone under environment, and notes p for the env_file
// entries, configs and secrets that are read later. What a nested include has declared keeps that project.
func (l *loader) bindVariables(root *tree.Node, p *project) {
	for _, section := range sections {
		for _, n := range root.Get(section).Children() {
			if l.includedIn[declarationOf(n)] == nil {
				l.includedIn[declarationOf(n)] = p
			}
		}
	}
	for _, service := range root.Get("services").Children() {
		for _, entry := range service.Get("environment").Children() {
			if value, set := p.variables.Lookup(entry.Key); set && entry.Is(tree.Null) {
				entry.SetText(value)
			}
		}
	}
}
