package load

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/swarm/cache"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

// Snapshot reads a stack. The empty name reads the requests that name none.
func (l *Loader) Snapshot(ctx context.Context, stack string) (*snapshot.Stack, error) {
	s := &snapshot.Stack{Name: stack, Services: map[string]*observed.Service{}, Networks: map[string]engine.Network{}}
	var services []swarm.Service
	if stack != "" {
		var err error
		if services, err = l.readServices(ctx, s); err != nil {
			return nil, err
		}
	}
	mounted := cache.MountedConfigs(services)
	if err := l.readConfirmed(ctx, s, mounted); err != nil {
		return nil, err
	}
	if s.StatusMayBeCopied() {
		if err := l.fetchStack(ctx, stack); err != nil {
			return nil, err
		}
		if err := l.readConfirmed(ctx, s, mounted); err != nil {
			return nil, err
		}
	}
	if s.StatusMayBeCopied() {
		s.Status.State = nil // It is rebuilt, as a damaged one is.
	}
	s.SetAsideCopiedRecords()
	return s, nil
}

// readConfirmed is readConfigs, with every absence that matters confirmed by the engine.
func (l *Loader) readConfirmed(ctx context.Context, s *snapshot.Stack, mounted map[string]bool) error {
	if err := l.readConfigs(ctx, s, mounted); err != nil {
		return err
	}
	// Reading the configs again can bring a newer Status, which may name other objects that the cache lacks.
	for {
		confirmed := s.StatusVersion()
		if fetched, err := l.fetchMissing(ctx, s); err != nil || !fetched {
			return err
		}
		if err := l.readConfigs(ctx, s, mounted); err != nil || s.StatusVersion() == confirmed {
			return err
		}
	}
}

// Leases reads only a stack's Leases, which say whether the rest is worth reading. It returns nil if there is none.
func (l *Loader) Leases(ctx context.Context, stack string) (*swarm.Config, error) {
	config, err := l.cache.ConfigNamed(ctx, store.LeasesName(stack))
	if config == nil {
		return nil, err
	}
	return &config.Config, err
}

// readConfigs leaves out what looks like a request but is mounted by one of the stack's services.
func (l *Loader) readConfigs(ctx context.Context, s *snapshot.Stack, mounted map[string]bool) error {
	members, err := l.cache.Configs(ctx, Group(s.Name))
	if err != nil {
		return err
	}
	*s = snapshot.Stack{Name: s.Name, Services: s.Services, Leftovers: s.Leftovers, Networks: s.Networks}
	AddConfigs(s, slices.DeleteFunc(members, func(m cache.Member) bool { return m.Unanswered && mounted[m.ID] }))
	if s.StatusLandedLate() {
		s.Status.State = nil // It is rebuilt, as a damaged one is.
	}
	if s.Status == nil {
		s.NameTakenBy = l.stackInOtherCase(s.Name)
	}
	s.ObsoleteCredentials = secrets.Obsolete(s.Credentials)
	return nil
}

// stackInOtherCase finds a stack that has a Status, and whose name differs from this one only in case.
func (l *Loader) stackInOtherCase(stack string) string {
	for _, other := range l.cache.KeysInOtherCase(Group(stack)) {
		if _, known := l.cache.PeekConfig(store.StatusName(other)); known {
			return other
		}
	}
	return ""
}

// fetchMissing asks the engine for what should be in the snapshot and is not. A
// missing manifest aborts a rollout and a missing Status is rebuilt, so neither
// may be concluded from an event that is merely late.
func (l *Loader) fetchMissing(ctx context.Context, s *snapshot.Stack) (fetched bool, err error) {
	state := s.State()
	if state == nil {
		if s.Name == "" || !hasPast(s) {
			return l.doubtOldManifests(s), nil
		}
		if err := l.fetchStack(ctx, s.Name); err != nil {
			return false, err
		}
		return true, l.fetchRecordedManifests(ctx, s.Name)
	}
	// A delete takes the Leases too, so without them the rest may be only in the cache.
	mayHaveGone := state.Deletion != nil || s.Leases == nil
	if mayHaveGone {
		if err := l.fetchStack(ctx, s.Name); err != nil {
			return false, err
		}
	}
	// An action that has no label yet is found only by its ID.
	missing := missingConfigs(s)
	for _, idOrName := range missing {
		if err := l.cache.FetchConfig(ctx, idOrName); err != nil {
			return false, err
		}
	}
	return len(missing) > 0 || mayHaveGone, nil
}

// doubtOldManifests has those fetched again that would create a stack, and were not seen just now. Another
// replica may have deleted that stack since, and the events of that may be lost.
func (l *Loader) doubtOldManifests(s *snapshot.Stack) (doubted bool) {
	for _, manifest := range s.Unnumbered() {
		if l.clock.Since(s.FirstSeen[manifest.ID]) > time.Second {
			l.cache.ConfigChanged(manifest.ID, manifest.Spec.Name, Group(s.Name))
			doubted = true
		}
	}
	return doubted
}

// hasPast reports whether a stack may have had a Status. A new manifest's Record comes before the first, and is no
// sign of one. Confirming the absence makes the engine scan every config, which each new stack must not cost.
func hasPast(s *snapshot.Stack) bool {
	for key := range s.Records {
		if _, found := s.Revision(store.RevisionIndex(key)); !found {
			return true
		}
	}
	return len(s.Services)+len(s.Actions) > 0 ||
		slices.ContainsFunc(s.Revisions, func(r store.Revision) bool { return r.Status().Number > 0 })
}

// missingConfigs lists the IDs or names of the configs that the stored status refers to and the snapshot lacks.
func missingConfigs(s *snapshot.Stack) []string {
	state := s.State()
	var missing []string
	for _, revision := range state.Revisions {
		if _, found := s.RevisionWithID(revision.ID); !found {
			missing = append(missing, revision.ID)
		}
	}
	for _, verdict := range state.Verdicts {
		if _, found := s.Action(verdict.ID); !found {
			missing = append(missing, verdict.ID)
		}
	}
	keys := []v1alpha1.RecordKey{state.Stable}
	if target := store.Target(state); target != nil {
		keys = append(keys, target.Record)
	}
	for _, service := range state.Services {
		keys = append(keys, service.From, service.Back)
	}
	for _, key := range keys {
		if _, found := s.Records[key]; key != "" && !found {
			missing = append(missing, store.RecordName(s.Name, key))
		}
	}
	return text.Distinct(missing)
}

// fetchStack lists everything that carries a stack's label, so that a deleted stack is not rebuilt from the cache.
func (l *Loader) fetchStack(ctx context.Context, stack string) error {
	return l.cache.FetchGroup(ctx, Group(stack), v1alpha1.LabelStack+"="+stack)
}

// fetchRecordedManifests asks for each manifest that a Record names and the cache lacks. One whose rollout has only
// just begun has no label yet, and without it an older revision would be rolled out over it.
func (l *Loader) fetchRecordedManifests(ctx context.Context, stack string) error {
	members, err := l.cache.Configs(ctx, Group(stack))
	if err != nil {
		return err
	}
	s := &snapshot.Stack{Name: stack}
	AddConfigs(s, members)
	for _, key := range slices.Sorted(maps.Keys(s.Records)) {
		id := s.Records[key].Manifest
		if _, found := s.RevisionWithID(id); id != "" && !found {
			if err := l.cache.FetchConfig(ctx, id); err != nil {
				return err
			}
		}
	}
	return nil
}
