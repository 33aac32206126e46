package source

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/docker/docker/api/types/swarm"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/source/plan"
	"github.com/stackop/stackop/controllers/stack/load"
	"github.com/stackop/stackop/internal/source"
	"github.com/stackop/stackop/internal/swarm/cache"
	"github.com/stackop/stackop/internal/swarm/store"
)

// index groups Sources and Syncs by the Source's name.
var index = cache.Index{Name: "source", Classify: func(config swarm.Config) (cache.Class, bool) {
	kind, name := store.ClassifySource(config)
	return cache.Class{Key: name, Kind: kind, Unanswered: !store.Placed(config)}, kind != ""
}}

func groupOf(name string) cache.Group { return cache.Group{Index: index.Name, Key: name} }

// configs are all those of one name.
type configs struct {
	sources store.Sources
	// parsed is by the config's ID.
	parsed map[string]parsed
	// syncs are oldest first.
	syncs []cachedSync
	// newer is set if a later release has written any of them.
	newer bool
}

type parsed struct {
	store.Source
	// manifest is nil if invalid is set.
	manifest *sourceapi.Source
	invalid  string
}

type cachedSync struct {
	store.Sync
	firstSeen time.Time
}

func parse(config swarm.Config) parsed {
	manifest, err := source.Parse("", config.Spec.Data)
	if err != nil {
		return parsed{Source: store.SourceOf(config), invalid: err.Error()}
	}
	return parsed{Source: store.SourceOf(config), manifest: manifest}
}

func readConfigs(ctx context.Context, from *cache.Cache, name string) (configs, error) {
	members, err := from.Configs(ctx, groupOf(name))
	found := configs{parsed: map[string]parsed{}}
	for _, member := range members {
		found.newer = found.newer || store.Newer(member.Config.Config)
		if member.Kind == sourceapi.KindSync {
			found.syncs = append(found.syncs, cachedSync{cache.Decode(member.Config, store.SyncOf), member.FirstSeen})
			continue
		}
		one := cache.Decode(member.Config, parse)
		found.sources, found.parsed[member.ID] = append(found.sources, one.Source), one
	}
	found.sources = store.SortSources(found.sources)
	slices.SortFunc(found.syncs, func(a, b cachedSync) int { return cmp.Compare(a.Index, b.Index) })
	return found, err
}

// inForce returns false if there is no such Source.
func (f configs) inForce() (parsed, bool) {
	config, found := f.sources.InForce()
	return f.parsed[config.ID], found
}

func (f configs) unanswered() []store.Sync {
	var syncs []store.Sync
	for _, sync := range f.syncs {
		if sync.Phase() == "" {
			syncs = append(syncs, sync.Sync)
		}
	}
	return syncs
}

func readOthers(ctx context.Context, from *cache.Cache, name string) ([]plan.Other, error) {
	var others []plan.Other
	for _, group := range from.Groups() {
		if group.Index != index.Name || group.Key == name || group.Key == "" {
			continue
		}
		found, err := readConfigs(ctx, from, group.Key)
		if err != nil {
			return nil, err
		}
		config, exists := found.inForce()
		if !exists {
			continue
		}
		other := plan.Other{Name: group.Key, Since: config.Index, State: found.sources.State()}
		if other.State != nil {
			other.Since = other.State.Since
		}
		if config.manifest != nil {
			for _, stack := range config.manifest.Spec.Stacks {
				other.Listed = append(other.Listed, stack.Name)
			}
		}
		others = append(others, other)
	}
	return others, nil
}

func readStacks(ctx context.Context, from *cache.Cache, names []string) (map[string]plan.Stack, error) {
	stacks := make(map[string]plan.Stack, len(names))
	for _, name := range names {
		members, err := from.Configs(ctx, load.Group(name))
		if err != nil {
			return nil, err
		}
		var stack plan.Stack
		for _, member := range members {
			switch config := member.Config; {
			case config.Kind == v1alpha1.KindStack:
				stack.Revisions = append(stack.Revisions,
					plan.Revision{Revision: store.RevisionOf(config.Config), Manifest: source.Digest(config.Digest)})
			case config.Kind == v1alpha1.KindStatus && config.Spec.Name == store.StatusName(name):
				stack.Status = cache.Decode(config, store.StatusOf).State
			}
		}
		slices.SortFunc(stack.Revisions, func(a, b plan.Revision) int { return cmp.Compare(a.Index, b.Index) })
		stacks[name] = stack
	}
	return stacks, nil
}

// readSwarm completes an input with the stacks, and with the other Sources' claims to them.
func readSwarm(ctx context.Context, from *cache.Cache, in *plan.Input) (err error) {
	if err = fetchUnreadSubmissions(ctx, from, in.Stored); err != nil {
		return err
	}
	// The stacks are read first. A Source lists a stack before it submits it, so its claim is then seen too.
	if in.Stacks, err = readStacks(ctx, from, stackNames(*in)); err != nil {
		return err
	}
	in.Others, err = readOthers(ctx, from, in.Name)
	return err
}

// fetchUnreadSubmissions asks the engine for each revision under way that the cache lacks. Another
// replica may have submitted it just now, and it must not pass for one that was removed.
func fetchUnreadSubmissions(ctx context.Context, from *cache.Cache, stored *sourceapi.SourceStatus) error {
	for _, entry := range cmp.Or(stored, &sourceapi.SourceStatus{}).Stacks {
		if entry.State != sourceapi.StackProgressing {
			continue
		}
		members, err := from.Configs(ctx, load.Group(entry.Name))
		isSubmitted := func(m cache.Member) bool { return m.ID == entry.Submitted.ID }
		if err == nil && !slices.ContainsFunc(members, isSubmitted) {
			err = from.FetchConfig(ctx, entry.Submitted.ID)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
