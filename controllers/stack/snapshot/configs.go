package snapshot

import (
	"cmp"
	"crypto/sha256"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/store"
)

// content is one version of a config, decoded. It is never changed, so
// snapshots share it.
type content struct {
	class  store.Class
	config swarm.Config
	digest [32]byte

	// unreadable says why the rest must not be believed.
	unreadable string
	status     store.Status
	action     store.Action
	// record is decoded when first asked for: most are of other replicas' stacks.
	record func() (store.Record, error)
}

func decode(config swarm.Config) *content {
	c := &content{class: store.Classify(config), config: config, digest: sha256.Sum256(config.Spec.Data)}
	if store.Newer(config) {
		c.unreadable = config.Spec.Name + " is in format " + config.Spec.Labels[v1alpha1.LabelFormat] + ", from a newer stackop"
	}
	switch c.class.Kind {
	case v1alpha1.KindStack, v1alpha1.KindCredentials:
		return c
	case v1alpha1.KindAction:
		c.action = store.ActionOf(config)
	case v1alpha1.KindStatus:
		c.status = store.StatusOf(config)
	case v1alpha1.KindRecord:
		c.record = sync.OnceValues(func() (store.Record, error) { return store.RecordOf(config) })
	default:
	}
	// Other people's configs can be large and many.
	c.config.Spec.Data = nil
	return c
}

// unanswered reports whether this is a manifest that no controller has labelled.
func (c *content) unanswered() bool {
	_, labelled := c.config.Spec.Labels[v1alpha1.LabelIndex]
	return !labelled && (c.class.Kind == v1alpha1.KindStack || c.class.Kind == v1alpha1.KindAction)
}

// entry is the mirror's slot for one config. It is stale while fetched < changes.
type entry struct {
	id, name         string
	class            store.Class
	seen             time.Time
	content          *content // nil until it is first fetched
	changes, fetched int
}

// stacksOf is the stack that a config of this class concerns, if any.
func stacksOf(class store.Class) []string {
	nameless := class.Kind == v1alpha1.KindStack || class.Kind == v1alpha1.KindAction
	if class.Kind == "" || (class.Stack == "" && !nameless) {
		return nil
	}
	return []string{class.Stack}
}

type configIndex struct {
	byID    map[string]*entry
	byName  map[string]*entry
	byStack map[string]map[string]*entry
}

func newConfigIndex() configIndex {
	return configIndex{byID: map[string]*entry{}, byName: map[string]*entry{}, byStack: map[string]map[string]*entry{}}
}

func (x configIndex) ensure(id, name string, class store.Class, now time.Time) *entry {
	if e := x.byID[id]; e != nil {
		return e
	}
	// Names are unique, so one of the two is gone. Events can come late, so a fetch decides which.
	if other := x.byName[name]; other != nil {
		other.changes++
	}
	e := &entry{id: id, name: name, seen: now}
	x.byID[id], x.byName[name] = e, e
	x.classify(e, class)
	return e
}

// fill ignores a version older than the one it has: a cut-off leader serves stale reads.
func (x configIndex) fill(e *entry, c *content) {
	if e.content == nil || e.content.config.Version.Index <= c.config.Version.Index {
		e.content = c
		x.byName[e.name] = e
		x.classify(e, c.class)
	}
}

func (x configIndex) classify(e *entry, class store.Class) {
	for _, stack := range stacksOf(e.class) {
		if delete(x.byStack[stack], e.id); len(x.byStack[stack]) == 0 {
			delete(x.byStack, stack)
		}
	}
	e.class = class
	for _, stack := range stacksOf(class) {
		if x.byStack[stack] == nil {
			x.byStack[stack] = map[string]*entry{}
		}
		x.byStack[stack][e.id] = e
	}
}

func (x configIndex) remove(id string) store.Class {
	e := x.byID[id]
	if e == nil {
		return store.Class{}
	}
	class := e.class
	x.classify(e, store.Class{})
	delete(x.byID, id)
	if x.byName[e.name] == e {
		delete(x.byName, e.name)
	}
	return class
}

// replace makes the index match a full list, and returns the stacks that changed.
func (x configIndex) replace(listed map[string]*content, touched map[string]bool, now time.Time) []string {
	var changed []string
	for id := range x.byID {
		if listed[id] == nil && !touched[id] {
			changed = append(changed, stacksOf(x.remove(id))...)
		}
	}
	for id, c := range listed {
		if touched[id] {
			continue
		}
		if e := x.ensure(id, c.config.Spec.Name, c.class, now); e.content != c {
			x.fill(e, c)
			changed = append(changed, stacksOf(c.class)...)
		}
	}
	slices.Sort(changed)
	return slices.Compact(changed)
}

// twinOf finds a stack that has a Status, and whose name differs from this one only in case.
func (x configIndex) twinOf(stack string) string {
	for other := range x.byStack {
		if other != stack && strings.EqualFold(other, stack) && x.byName[store.StatusName(other)] != nil {
			return other
		}
	}
	return ""
}

// of returns a stack's entries in a fixed order.
func (x configIndex) of(stack string) []*entry {
	return slices.SortedFunc(maps.Values(x.byStack[stack]), func(a, b *entry) int { return cmp.Compare(a.id, b.id) })
}
