package bundle

import (
	"cmp"
	"slices"
	"time"

	"github.com/stackop/stackop/internal/stackfile/compose/syntax"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/stackfile/tree"
)

// Several files are merged as `docker stack deploy` merges them, oddities
// included, since a stack that runs today depends on them. Each oddity is a
// warning, and Docker Compose's !override and !reset get round it.
//
// docker/cli's own merge works on structs, which have lost the lines and our
// settings. A test compares this one with it.

const useOverride = "tag it " + syntax.TagOverride + " in the later file"

// overlay adds over's entries to base, and calls both for each key that the two share.
func overlay(base, over *tree.Node, both func(old, entry *tree.Node)) {
	for _, entry := range over.Children() {
		if old := base.Get(entry.Key); old == nil || old.Tag == syntax.TagReset || isTagged(entry) {
			base.Set(entry.Key, entry)
		} else {
			both(old, entry)
		}
	}
}

// mergeSettings merges two x-stackop mappings. A later list replaces an earlier one.
func mergeSettings(base, over *tree.Node) *tree.Node {
	if !base.Is(tree.Mapping) || !over.Is(tree.Mapping) || isTagged(over) {
		return cmp.Or(over, base)
	}
	overlay(base, over, func(old, entry *tree.Node) { base.Set(entry.Key, mergeSettings(old, entry)) })
	return base
}

func (l *loader) mergeFile(base, over *tree.Node) {
	overlay(base, over, func(section, entries *tree.Node) {
		switch section.Key {
		case "services":
			overlay(section, entries, l.mergeService)
		case "networks", "volumes", "configs", "secrets":
			overlay(section, entries, l.replace)
		default:
			base.Set(section.Key, entries)
		}
	})
}

// replace puts entry in the place of old, whole.
func (l *loader) replace(old, entry *tree.Node) {
	for _, field := range old.Children() {
		if entry.Get(field.Key) == nil && !isSource(field.Key) {
			l.warnings.Add(field, "is lost, as line %d of %s replaces all of %s; repeat it there",
				entry.Line, entry.File, old.Key)
		}
	}
	old.Parent().Set(entry.Key, entry)
}

// isSource reports whether a field says where a config or a secret comes from, which a later file may well change.
func isSource(key string) bool {
	return key == "file" || key == "environment" || key == "content"
}

func (l *loader) mergeService(base, over *tree.Node) {
	// Docker removes duplicates from these lists even where the later file adds nothing to them.
	var keyed []*tree.Node
	for _, key := range []string{"ports", "volumes", "configs", "secrets"} {
		if list := base.Get(key); list != nil && !isTagged(over.Get(key)) {
			keyed = append(keyed, list)
		}
	}
	overlay(base, over, func(old, entry *tree.Node) {
		switch entry.Key {
		case manifest.Extension, "depends_on":
			base.Set(entry.Key, mergeSettings(old, entry))
		case "command", "entrypoint":
			l.replaceUnless(len(entry.Children()) == 0, old, entry)
		case "environment":
			overlay(old, entry, func(old, entry *tree.Node) {
				l.replaceUnless(entry.String() == "" && old.String() != "", old, entry)
			})
		case "ulimits":
			overlay(old, entry, set)
		case "networks":
			overlay(old, entry, l.mergeAttachment)
		case "logging":
			l.mergeLogging(old, entry)
		case "label_file":
			inheritField(old, entry)
		case "extra_hosts":
			dropTaggedHosts(old, entry)
			l.mergeField(old, entry)
		default:
			l.mergeField(old, entry)
		}
	})
	for _, list := range keyed {
		l.deduplicate(list)
	}
}

func set(old, entry *tree.Node) {
	old.Parent().Set(entry.Key, entry)
}

func (l *loader) replaceUnless(empty bool, old, entry *tree.Node) {
	switch {
	case !empty:
		set(old, entry)
	case old.Text != entry.Text || len(old.Children()) > 0:
		l.warnings.Add(entry, "is ignored, as Docker lets no empty, zero or false value override line %d of %s; %s",
			old.Line, old.File, useOverride)
	}
}

func (l *loader) mergeField(old, entry *tree.Node) {
	switch {
	case old.Kind == tree.Mapping && entry.Kind == tree.Mapping && (entry.Key == "labels" || entry.Key == "sysctls"):
		overlay(old, entry, set)
	case old.Kind == tree.Mapping && entry.Kind == tree.Mapping:
		overlay(old, entry, l.mergeField)
	case old.Kind == tree.List && entry.Kind == tree.List:
		if entry.Key == "test" && len(old.Children()) > 0 && len(entry.Children()) > 0 {
			l.warnings.Add(entry, "Docker adds it to the end of the test on line %d of %s; to replace that, %s",
				old.Line, old.File, useOverride)
		}
		old.SetList(slices.Concat(old.Children(), entry.Children()))
	default:
		l.replaceUnless(looksUnset(entry), old, entry)
	}
}

// looksUnset reports whether Docker's merge takes a value for one that was not given.
func looksUnset(n *tree.Node) bool {
	switch n.Key {
	case "replicas", "parallelism", "max_attempts", "retries":
		return false
	case "delay", "monitor", "window", "interval", "timeout", "start_period", "start_interval", "stop_grace_period":
		duration, _ := time.ParseDuration(n.Text)
		return duration == 0
	}
	return n.IsScalar() && (n.Text == "" || (n.Kind != tree.String && (n.Text == "0" || n.Text == "false")))
}

// mergeAttachment takes the later file's aliases if it says anything at all, and the earlier file's options.
func (l *loader) mergeAttachment(old, entry *tree.Node) {
	if len(entry.Children()) == 0 {
		return
	}
	if len(old.Children()) > 0 {
		if options := entry.Take("driver_opts"); options != nil {
			l.warnings.Add(options, "is ignored, as Docker keeps the options of line %d of %s; tag the network %s",
				old.Line, old.File, syntax.TagOverride)
		}
		if options := old.Get("driver_opts"); options != nil {
			entry.Set("driver_opts", options)
		}
	}
	l.replace(old, entry)
	if entry.Get("aliases") == nil {
		entry.Set("aliases", entry.New(tree.List)) // so that a third file does not take it for empty
	}
}

// mergeLogging merges the options of one driver, and otherwise takes the later driver with its own.
func (l *loader) mergeLogging(old, entry *tree.Node) {
	if driversDiffer(old, entry) {
		set(old, entry)
		return
	}
	if options := entry.Get("options"); old.Get("options") == nil && len(options.Children()) > 0 && !isTagged(options) {
		l.warnings.Add(entry.Take("options"),
			"is ignored, as Docker merges options only into those of line %d of %s, which has none; %s",
			old.Line, old.File, useOverride)
	}
	overlay(old, entry, func(old, entry *tree.Node) {
		if entry.Kind == tree.Mapping {
			overlay(old, entry, set)
		} else if entry.Text != "" {
			set(old, entry)
		}
	})
}

// driversDiffer reports whether two logging sections each name a driver, and not the same one.
func driversDiffer(a, b *tree.Node) bool {
	was, is := a.Get("driver"), b.Get("driver")
	return was.String() != "" && is.String() != "" && !isReset(was) && !isReset(is) && was.Text != is.Text
}

// deduplicate keeps one port for each published number, one volume for each target, and one config
// or secret for each source.
func (l *loader) deduplicate(list *tree.Node) {
	field := cmp.Or(map[string]string{"ports": "published", "volumes": "target"}[list.Key], "source")
	key := func(item *tree.Node) string { return item.Get(field).String() }
	items := lastOfEach(list.Children(), key, func(lost, kept *tree.Node) {
		if lost.File == kept.File || syntax.Protocol(lost) != syntax.Protocol(kept) || key(lost) == "" {
			l.warnings.Add(lost, "is lost to line %d of %s, as Docker merges files by %s alone; "+
				"list all that you want in the last file, tagged %s",
				kept.Line, kept.File, field, syntax.TagOverride)
		}
	})
	slices.SortFunc(items, func(a, b *tree.Node) int { return cmp.Compare(key(a), key(b)) })
	list.SetList(items)
}

// lastOfEach keeps the last item with each key, in the place of the first, and tells lose of the others.
func lastOfEach(items []*tree.Node, key func(*tree.Node) string, lose func(lost, kept *tree.Node)) []*tree.Node {
	var kept []*tree.Node
	place := map[string]int{}
	for _, item := range items {
		i, seen := place[key(item)]
		if !seen {
			place[key(item)] = len(kept)
			kept = append(kept, item)
			continue
		}
		if lose != nil {
			lose(kept[i], item)
		}
		kept[i] = item
	}
	return kept
}
