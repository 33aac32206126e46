package client

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
)

// SourceRevision is the config of a revision that a Source stores. follows is the ID of the one that any Source stored
// last for the stack. The name depends on nothing else, so only one revision can come next.
func SourceRevision(input Input, follows string, packed []byte) swarm.ConfigSpec {
	sum := sha256.Sum256([]byte(input.Name + "\n" + follows))
	name := configName(input.Name, "git-"+hex.EncodeToString(sum[:])[:suffixLength])
	return swarm.ConfigSpec{Annotations: swarm.Annotations{Name: name, Labels: input.revisionLabels()}, Data: packed}
}

// SubmitSource stores a Source's manifest, and returns its config's ID.
func (c Client) SubmitSource(ctx context.Context, name string, data []byte) (id string, err error) {
	return c.createForSource(ctx, sourceapi.KindSource, store.Provenance{Source: name}, data)
}

// SubmitSync stores a Sync, and returns its config's ID.
func (c Client) SubmitSync(ctx context.Context, request sourceapi.SyncSpec, by store.Provenance) (string, error) {
	by.Source = request.Source
	return c.createForSource(ctx, sourceapi.KindSync, by, manifest.EncodeSync(request))
}

// createForSource labels the config, so that a list can find it before it is answered.
func (c Client) createForSource(
	ctx context.Context, kind v1alpha1.Kind, by store.Provenance, data []byte,
) (id string, err error) {
	id, err = c.createOnce(ctx, swarm.ConfigSpec{Data: data, Annotations: swarm.Annotations{
		Name: configName(by.Source, strings.ToLower(string(kind))+"-"+randomSuffix()), Labels: by.Labels(kind, ""),
	}})
	if err != nil {
		return "", fmt.Errorf("cannot store the %s: %w", kind, err)
	}
	return id, nil
}

// NamedSource is the configs of one Source.
type NamedSource struct {
	// Name is empty for the manifests that are too broken to give one.
	Name    string
	Configs store.Sources
}

// Sources lists the Sources, sorted by name. It misses one that was stored with no label and has not been answered.
func (c Client) Sources(ctx context.Context) ([]NamedSource, error) {
	return c.sources(ctx, engine.Filter{Labels: []string{v1alpha1.LabelKind + "=" + string(sourceapi.KindSource)}})
}

// Source finds the configs of one name, answered or not, at the price of a list of all configs. There may be none.
func (c Client) Source(ctx context.Context, name string) (store.Sources, error) {
	all, err := c.sources(ctx, engine.Filter{})
	if i := slices.IndexFunc(all, func(s NamedSource) bool { return s.Name == name }); i >= 0 {
		return all[i].Configs, err
	}
	return nil, err
}

func (c Client) sources(ctx context.Context, filter engine.Filter) ([]NamedSource, error) {
	configs, err := c.Engine.Configs(ctx, filter)
	byName := map[string][]store.Source{}
	for _, config := range configs {
		if kind, name := store.ClassifySource(config); kind == sourceapi.KindSource {
			byName[name] = append(byName[name], store.SourceOf(config))
		}
	}
	var sources []NamedSource
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		sources = append(sources, NamedSource{name, store.SortSources(byName[name])})
	}
	return sources, err
}

// RemoveSource removes a Source's configs. The superseded ones go last, because the one in force inherits from them.
func (c Client) RemoveSource(ctx context.Context, configs store.Sources) error {
	// The others go oldest first: one that no controller has marked yet would come into force after a newer one.
	ordered := slices.SortedStableFunc(slices.Values(configs), func(a, b store.Source) int {
		return cmp.Compare(rankForRemoval(a), rankForRemoval(b))
	})
	for _, config := range ordered {
		if err := c.Engine.RemoveConfig(ctx, config.ID); err != nil && !errors.Is(err, engine.ErrNotFound) {
			return fmt.Errorf("cannot remove the config %s: %w", config.Spec.Name, err)
		}
	}
	return nil
}

func rankForRemoval(config store.Source) int {
	if config.Superseded() {
		return 1
	}
	return 0
}

// AwaitSync waits until the Sync with this config ID has an answer.
func (c Client) AwaitSync(ctx context.Context, id string) (sync store.Sync, err error) {
	err = Follower{Client: c}.poll(ctx, id, func(ctx context.Context) (bool, error) {
		config, err := c.Engine.Config(ctx, id)
		if errors.Is(err, engine.ErrNotFound) {
			return false, errors.New("the request was removed before its result could be read")
		}
		sync = store.SyncOf(config)
		return err == nil && sync.Phase() != "", err
	})
	return sync, err
}

// AwaitSource waits until done returns true for the Source config with this ID, or that is superseded.
func (c Client) AwaitSource(
	ctx context.Context, id string, done func(*sourceapi.SourceStatus) bool,
) (source store.Source, err error) {
	err = Follower{Client: c}.poll(ctx, id, func(ctx context.Context) (bool, error) {
		config, err := c.Engine.Config(ctx, id)
		if errors.Is(err, engine.ErrNotFound) {
			return false, errors.New("someone has removed the Source")
		} else if err != nil {
			return false, err
		}
		source = store.SourceOf(config)
		return source.Superseded() || (source.State != nil && done(source.State)), nil
	})
	return source, err
}
