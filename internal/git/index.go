package git

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/go-git/go-git/v6/plumbing"
	"github.com/go-git/go-git/v6/plumbing/filemode"
	gitobject "github.com/go-git/go-git/v6/plumbing/object"
)

// entryOverhead is about what an entry takes, besides its name.
const entryOverhead = 128

// submoduleMode stands for a submodule, which is neither a file nor a directory that can be read.
const submoduleMode = fs.ModeIrregular

var modes = map[filemode.FileMode]fs.FileMode{
	filemode.Regular: 0o444, filemode.Deprecated: 0o444, filemode.Executable: 0o555,
	filemode.Dir: fs.ModeDir | 0o555, filemode.Symlink: fs.ModeSymlink | 0o777, filemode.Submodule: submoduleMode,
}

// entry is a file, a directory, a link or a submodule.
type entry struct {
	name, hash string
	mode       fs.FileMode
	directory  *directory
}

// directory is shared by all the paths that have the same content.
type directory struct {
	// entries are sorted by name.
	entries []entry
	// below counts the entries at any depth, and height the levels of directories, this one included.
	below, height int
}

func (d *directory) find(name string) (entry, bool) {
	i, ok := slices.BinarySearchFunc(d.entries, name, func(e entry, name string) int {
		return strings.Compare(e.name, name)
	})
	if !ok {
		return entry{}, false
	}
	return d.entries[i], true
}

// index is the directories of a commit.
type index struct {
	top *directory
	// files has the hashes of the files and the links, and links has those of the links.
	files, links []string
	// size is about the bytes that the directories take.
	size int64

	pack        *pack
	limits      Limits
	directories map[string]*directory
	entries     int
}

func newIndex(pack *pack, top string, limits Limits) (*index, error) {
	x := &index{pack: pack, limits: limits, directories: map[string]*directory{}}
	var err error
	x.top, err = x.directory(top, 0)
	return x, err
}

// directory decodes each directory once, but counts it at every path. A few objects can name billions of paths.
func (x *index) directory(hash string, depth int) (*directory, error) {
	d, seen := x.directories[hash]
	if depth > x.limits.Depth || (seen && depth+d.height-1 > x.limits.Depth) {
		return nil, fmt.Errorf("the commit's directories nest deeper than the limit of %d; flatten them",
			x.limits.Depth)
	}
	if seen {
		return d, x.count(d.below)
	}
	entries, err := x.decode(hash)
	if err != nil {
		return nil, err
	}
	if err := x.count(len(entries)); err != nil {
		return nil, err
	}
	d = &directory{entries: entries, below: len(entries), height: 1}
	for i := range entries {
		if err := x.add(d, &entries[i], depth); err != nil {
			return nil, err
		}
	}
	x.directories[hash] = d
	return d, nil
}

func (x *index) count(entries int) error {
	if x.entries += entries; x.entries > x.limits.Entries {
		return fmt.Errorf("the commit has more files and directories than the limit of %d; "+
			"move the stacks to a smaller repository", x.limits.Entries)
	}
	return nil
}

func (x *index) add(parent *directory, e *entry, depth int) (err error) {
	x.size += int64(len(e.name)) + entryOverhead
	switch e.mode.Type() {
	case fs.ModeDir:
		if e.directory, err = x.directory(e.hash, depth+1); err != nil {
			return err
		}
		parent.below += e.directory.below
		parent.height = max(parent.height, e.directory.height+1)
	case fs.ModeSymlink:
		x.files, x.links = append(x.files, e.hash), append(x.links, e.hash)
	case submoduleMode:
	default:
		x.files = append(x.files, e.hash)
	}
	return nil
}

func (x *index) decode(hash string) ([]entry, error) {
	raw := x.pack.objects[hash]
	if raw.kind != plumbing.TreeObject {
		return nil, errCorrupt
	}
	encoded, err := raw.encoded(x.pack.format)
	if err != nil {
		return nil, err
	}
	var decoded gitobject.Tree
	if err := decoded.Decode(encoded); err != nil {
		return nil, errCorrupt
	}
	entries := make([]entry, len(decoded.Entries))
	for i, e := range decoded.Entries {
		entries[i] = entry{name: e.Name, hash: e.Hash.String(), mode: modes[e.Mode]}
	}
	// Git sorts a directory as if its name ended in a slash, which io/fs does not.
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	for i, e := range entries {
		if e.name == "." || e.name == ".." || strings.Contains(e.name, "/") || (i > 0 && e.name == entries[i-1].name) {
			return nil, fault("the commit has a file name that is repeated or not allowed; find it with `git fsck`")
		}
	}
	return entries, nil
}
