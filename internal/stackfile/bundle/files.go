package bundle

import (
	"io"
	"path/filepath"
	"strings"

	"github.com/stackop/stackop/internal/stackfile/compose"
	"github.com/stackop/stackop/internal/stackfile/compose/syntax"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/stackfile/tree"
)

// project is what the files of the command line share, or those of one entry under include.
type project struct {
	variables manifest.Variables
	// bases holds the files that extends has read.
	bases map[string]*source
	// includers holds the files whose include led to it, outermost first.
	includers []string
}

// source is one Compose file.
type source struct {
	*project
	root *tree.Node
	// settings is its top-level x-stackop.
	settings *tree.Node
	// dir is where its relative paths start.
	dir string
	// services finds its services by name, once it is prepared.
	services map[string]*tree.Node
}

// document reads the files and merges them into one, in the long form.
func (l *loader) document() (*manifest.Document, error) {
	doc, sources, err := l.readFiles()
	if err != nil {
		return nil, err
	}
	if err := l.readVariables(doc, sources); err != nil {
		return nil, err
	}
	merged, err := l.mergeSources(sources)
	if err != nil {
		return nil, err
	}
	if doc != nil {
		doc.Compose = merged.root
		return doc, nil
	}
	name := l.Stack
	if name == "" && merged.root.Get("name").String() == "" {
		name = l.DefaultStack
	}
	if name == "" && merged.root.Get("name").String() == "" {
		return nil, &manifest.Error{
			Cause: "the stack has no name; " +
				"give one after the files, as in `-c compose.yml shop`, or add `name: shop` to the file",
		}
	}
	return manifest.FromCompose(merged.root, merged.settings, name)
}

// mergeSources resolves the files of the command line, and merges them into the first.
func (l *loader) mergeSources(sources []*source) (*source, error) {
	main := &project{variables: l.variables, bases: map[string]*source{}}
	for i, s := range sources {
		s.project = main
		if err := l.resolve(s); err != nil {
			return nil, err
		}
		l.decrypted.noteUses(s.settings)
		if err := manifest.Interpolate(s.settings, l.variables, &l.warnings); err != nil {
			return nil, err
		}
		applyEnvironmentTags(sources[:i], s)
	}
	merged := sources[0]
	for i, s := range sources {
		// `docker stack deploy` completes each file's environment before it merges the file.
		for _, service := range s.root.Get("services").Children() {
			l.readKeyFiles(service, "env_file", "environment")
			compose.ResolveEnvironment(service, l.variables, &l.warnings)
		}
		if i > 0 {
			l.mergeFile(merged.root, s.root)
			merged.settings = mergeSettings(merged.settings, s.settings)
		}
	}
	dropTags(merged.root)
	dropTags(merged.settings)
	// Only Docker Compose has label_file, and it lets the labels of any file win.
	for _, service := range merged.root.Get("services").Children() {
		l.readKeyFiles(service, "label_file", "labels")
	}
	l.exportIncludedVariables(merged.root)
	return merged, nil
}

// readFiles parses the files. The document is nil unless the first is a manifest.
func (l *loader) readFiles() (doc *manifest.Document, sources []*source, err error) {
	if len(l.Files) == 0 {
		return nil, nil, &manifest.Error{Cause: "no file is given; name a manifest or a Compose file with -c"}
	}
	for i, name := range l.Files {
		root, err := l.parse(name)
		switch {
		case err != nil:
			return nil, nil, err
		case !manifest.IsManifest(root):
		case i > 0:
			return nil, nil, root.Errorf("only the first file may be a manifest; give the others as Compose files")
		default:
			if doc, err = manifest.FromManifest(root, l.Stack); err != nil {
				return nil, nil, err
			}
			root = doc.Compose
		}
		s := &source{root: root, settings: root.Take(manifest.Extension), dir: filepath.Dir(l.Files[0])}
		if doc != nil && s.settings != nil {
			return nil, nil, s.settings.Errorf("the stack's settings are the fields of the manifest's spec; " +
				"move them there")
		}
		sources = append(sources, s)
	}
	return doc, sources, nil
}

func (l *loader) parse(name string) (*tree.Node, error) {
	var data []byte
	var err error
	if name == "-" && l.Stdin != nil {
		name = "standard input"
		data, err = io.ReadAll(io.LimitReader(l.Stdin, tree.MaxBytes+1))
	} else {
		data, err = l.readFile(name)
	}
	if err != nil {
		return nil, tree.Position{File: name}.Errorf("cannot be read (%v); check the path", err)
	}
	return manifest.Parse(name, data)
}

// resolve puts a file in the long form, and follows include and extends. A service may extend an included one.
func (l *loader) resolve(s *source) error {
	if err := l.prepare(s); err != nil {
		return err
	}
	if err := l.include(s); err != nil {
		return err
	}
	s.indexServices()
	for _, service := range s.root.Get("services").Children() {
		if err := l.extend(s, service, nil); err != nil {
			return err
		}
	}
	return nil
}

func (s *source) indexServices() {
	s.services = map[string]*tree.Node{}
	for _, service := range s.root.Get("services").Children() {
		s.services[service.Key] = service
	}
}

// prepare puts a file in the long form, with paths that no longer depend on where the file is.
func (l *loader) prepare(s *source) error {
	compose.DropExtensions(s.root)
	l.decrypted.noteUses(s.root)
	if err := manifest.Interpolate(s.root, s.variables, &l.warnings); err != nil {
		return err
	}
	if err := syntax.Normalize(s.root, &l.warnings); err != nil {
		return err
	}
	if len(s.includers) > 0 {
		l.included.addTree(s.root)
		if err := l.included.check(s.root); err != nil {
			return err
		}
	}
	for _, section := range []string{"configs", "secrets"} {
		for _, object := range s.root.Get(section).Children() {
			s.locate(object.Get("file"))
		}
	}
	s.indexServices()
	for _, service := range s.root.Get("services").Children() {
		s.locate(service.Get("extends", "file"))
		for _, key := range []string{"env_file", "label_file"} {
			for _, file := range service.Get(key).Children() {
				s.locate(file.Get("path"))
			}
		}
		for _, mount := range service.Get("volumes").Children() {
			if err := l.locateBind(s, mount); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *source) locate(path *tree.Node) {
	if path.String() != "" && !filepath.IsAbs(path.Text) {
		path.Text = filepath.Join(s.dir, path.Text)
	}
}

// locateBind makes a bind mount's source absolute. The path is this machine's, and must exist on the nodes.
func (l *loader) locateBind(s *source, mount *tree.Node) error {
	path := mount.Get("source")
	if mount.Get("type").String() != "bind" || path == nil {
		return nil
	}
	if rest, inHome := strings.CutPrefix(path.Text, "~"); inHome {
		home, set := s.variables.Lookup("HOME")
		if !set {
			return path.Errorf("starts with ~, and HOME is not set; set it, or give the absolute path")
		}
		path.Text = home + rest
	}
	if syntax.IsAbsolute(path.Text) {
		return nil
	}
	host, isHost := l.FS.(HostFS)
	if !isHost {
		return path.Errorf("is relative, and these files are in no directory that a node has; give the absolute path")
	}
	absolute, err := host.Abs(filepath.Join(s.dir, path.Text))
	if err != nil {
		return path.Errorf("is relative, and the working directory is not known (%v); give the absolute path", err)
	}
	path.Text = absolute
	return nil
}
