package syntax

import (
	"regexp"
	"slices"
	"strings"

	"github.com/docker/cli/cli/compose/loader"
	"github.com/docker/docker/api/types/mount"

	"github.com/stackop/stackop/internal/stackfile/tree"
)

var absolute = regexp.MustCompile(`^(/|[a-zA-Z]:[\\/]|\\\\)`)

// IsAbsolute reports whether path is absolute on Linux or on Windows. A node may run either.
func IsAbsolute(path string) bool {
	return absolute.MatchString(path)
}

var volumeMount = all(shortMount, fields{
	"type":        word("volume", "bind", "tmpfs", "npipe", "cluster"),
	"source":      text,
	"target":      text,
	"read_only":   boolean,
	"consistency": ignored("it means nothing on a swarm node, so remove it"),
	"bind": fields{
		"propagation":      word("rprivate", "private", "rshared", "shared", "rslave", "slave"),
		"create_host_path": ignored("Swarm does not create the path, so make it on each node"),
		"selinux":          ignored("Swarm does not relabel the path, so label it on each node"),
		"recursive":        ignored(notInAStack),
	}.open,
	"volume": fields{
		"nocopy":  boolean,
		"subpath": since("1.45", "26", text),
	}.open,
	"tmpfs": fields{
		"size": sizeFrom(0),
		"mode": ignored(notInAStack),
	}.open,
}.closed, requires("target"), consistentMount)

func shortMount(p *walk, n *tree.Node) error {
	if !n.IsScalar() {
		return nil
	}
	parsed, err := loader.ParseVolume(n.Text)
	if err != nil {
		return n.Errorf("%q is not a mount; write SOURCE:TARGET or SOURCE:TARGET:ro, with no part empty", n.Text)
	}
	if options, found := strings.CutPrefix(n.Text, parsed.Source+":"+parsed.Target+":"); found {
		for option := range strings.SplitSeq(options, ",") {
			if !slices.Contains([]string{"ro", "rw", "nocopy"}, option) &&
				!slices.Contains(mount.Propagations, mount.Propagation(option)) {
				p.warnings.Add(n, "the option %q is ignored; "+
					"Swarm has ro, rw, nocopy and the kinds of propagation, so remove it", option)
			}
		}
	}
	n.SetMapping(nil)
	n.Set("type", n.NewText(parsed.Type))
	n.Set("target", n.NewText(parsed.Target))
	if parsed.Source != "" {
		n.Set("source", n.NewText(parsed.Source))
	}
	if parsed.ReadOnly {
		n.Set("read_only", n.NewText("true"))
	}
	if parsed.Bind != nil {
		n.Ensure("bind").Set("propagation", n.NewText(parsed.Bind.Propagation))
	}
	if parsed.Volume != nil {
		n.Ensure("volume").Set("nocopy", n.NewText("true"))
	}
	return nil
}

func consistentMount(p *walk, n *tree.Node) error {
	kind, source := n.Get("type").String(), n.Get("source").String()
	if kind == "" {
		return n.Errorf("has no type; add `type: volume` or `type: bind`")
	}
	for _, options := range []string{"bind", "volume", "tmpfs"} {
		if n.Get(options) != nil && options != kind && (options != "bind" || kind != "npipe") {
			return n.Get(options).Errorf("these options are not for a mount of type %s; remove them", kind)
		}
	}
	switch {
	case kind == "tmpfs" && source != "":
		return n.Get("source").Errorf("a tmpfs has no source; remove it")
	case kind != "tmpfs" && kind != "volume" && source == "":
		return n.Errorf("has no source; add it")
	case p.reduce && kind == "bind" && !IsAbsolute(source):
		return n.Errorf("%q is relative to a directory that the controllers do not know; give the absolute path, or %s",
			source, UseTheCLI)
	case kind == "cluster" && p.olderThan("1.42"):
		return n.Errorf("a cluster volume needs Docker Engine 23; upgrade the managers")
	case p.reduce && kind == "volume" && source == "" && len(n.Get("volume").Children()) > 0:
		p.warnings.Add(n.Take("volume"), "is ignored on a volume without a name; give the mount a source")
	}
	// Swarm takes the spec, and each node then refuses the task.
	if target := n.Get("target").Text; p.reduce && !IsAbsolute(target) && !isDrive(target) {
		p.warnings.Add(n, "the target %q is not an absolute path, so no task can start; write SOURCE:/TARGET", target)
	}
	return nil
}

func isDrive(path string) bool {
	return IsAbsolute(path + `\`)
}

// fileMount is a service's use of a config or a secret.
var fileMount = shortFor("source", all(fields{
	"source": text,
	"target": text,
	"uid":    text,
	"gid":    text,
	"mode":   fileMode,
}.open, requires("source")))
