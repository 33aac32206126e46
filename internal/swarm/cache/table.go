package cache

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// entry is the cache's slot for one config. It is stale while fetched < changes.
type entry struct {
	id, name         string
	group            Group
	firstSeen        time.Time
	config           *Config // nil until it is first fetched
	changes, fetched int
}

// configTable finds entries in three ways. The Cache's lock guards it.
type configTable struct {
	byID map[string]*entry
	// byName can have several entries for a name, because events come late. All but one are gone.
	byName  map[string][]*entry
	byGroup map[Group]map[string]*entry
}

func newConfigTable() configTable {
	return configTable{byID: map[string]*entry{}, byName: map[string][]*entry{}, byGroup: map[Group]map[string]*entry{}}
}

func (t configTable) ensure(id, name string, group Group, now time.Time) *entry {
	if e := t.byID[id]; e != nil {
		return e
	}
	// Names are unique, so one of the two is gone. Events can come late, so a fetch decides which.
	for _, other := range t.byName[name] {
		other.changes++
	}
	e := &entry{id: id, name: name, firstSeen: now}
	t.byID[id], t.byName[name] = e, append(t.byName[name], e)
	t.move(e, group)
	return e
}

// fill ignores a version older than the one it has: a leader that is cut off serves stale reads.
func (t configTable) fill(e *entry, config *Config) {
	if e.config == nil || e.config.Version.Index <= config.Version.Index {
		e.config = config
		t.move(e, config.group)
	}
}

func (t configTable) move(e *entry, to Group) {
	delete(t.byGroup[e.group], e.id)
	if len(t.byGroup[e.group]) == 0 {
		delete(t.byGroup, e.group)
	}
	e.group = to
	if to == (Group{}) {
		return
	}
	if t.byGroup[to] == nil {
		t.byGroup[to] = map[string]*entry{}
	}
	t.byGroup[to][e.id] = e
}

func (t configTable) remove(id string) Group {
	e := t.byID[id]
	if e == nil {
		return Group{}
	}
	group := e.group
	t.move(e, Group{})
	delete(t.byID, id)
	t.byName[e.name] = slices.DeleteFunc(t.byName[e.name], func(other *entry) bool { return other == e })
	if len(t.byName[e.name]) == 0 {
		delete(t.byName, e.name)
	}
	return group
}

// replace makes the table match a full list, and returns the groups that changed, sorted.
func (t configTable) replace(listed map[string]*Config, touched map[string]bool, now time.Time) []Group {
	changed := map[Group]bool{}
	for id := range t.byID {
		if listed[id] == nil && !touched[id] {
			changed[t.remove(id)] = true
		}
	}
	for id, config := range listed {
		if touched[id] {
			continue
		}
		if e := t.ensure(id, config.Spec.Name, config.group, now); e.config != config {
			t.fill(e, config)
			changed[config.group] = true
		}
	}
	delete(changed, Group{})
	return slices.SortedFunc(maps.Keys(changed), compareGroups)
}

func (t configTable) in(group Group) []*entry {
	return slices.SortedFunc(maps.Values(t.byGroup[group]), func(a, b *entry) int { return cmp.Compare(a.id, b.id) })
}
