package report

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/docker/docker/api/types/swarm"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/source"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
)

// Source is the document of `source status`, and one entry in that of `source ls`.
type Source struct {
	// Source is empty for a manifest that is too broken to give its name.
	Source  string         `json:"source"`
	Config  string         `json:"config"`
	Phase   v1alpha1.Phase `json:"phase"`
	Message string         `json:"message"`
	Updated time.Time      `json:"updated"`
	// Stale is set if no controller keeps the rest up to date.
	Stale bool   `json:"stale"`
	URL   string `json:"url,omitempty"`
	// Ref is the branch or the tag that led to Commit. Note is the commit's subject.
	Ref      string        `json:"ref,omitempty"`
	Commit   string        `json:"commit,omitempty"`
	Author   string        `json:"author,omitempty"`
	Note     string        `json:"note,omitempty"`
	Stacks   []SourceStack `json:"stacks"`
	Warnings []string      `json:"warnings,omitempty"`
}

// SourceStack is one stack of a Source.
type SourceStack struct {
	Stack   string               `json:"stack"`
	State   sourceapi.StackState `json:"state"`
	Message string               `json:"message,omitempty"`
	// Commit is the one in which the stack last changed.
	Commit   string   `json:"commit,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// SourceOf makes the document from one config.
func SourceOf(name string, config store.Source) Source {
	state := cmp.Or(config.State, &sourceapi.SourceStatus{
		Phase: v1alpha1.PhaseProgressing, Message: "no controller has answered yet",
	})
	document := Source{
		Source: name, Config: config.Spec.Name, Phase: state.Phase, Message: state.Message, Updated: config.UpdatedAt,
		Ref: state.Commit.Ref, Commit: state.Commit.Hash, Author: state.Commit.Author, Note: state.Commit.Subject,
		Stacks: []SourceStack{}, Warnings: state.Warnings,
	}
	if config.Superseded() {
		document.Phase, document.Message = v1alpha1.PhaseSuperseded, config.Spec.Labels[v1alpha1.LabelMessage]
	}
	// The URL of a Source that is not valid may hold a password.
	if manifest, err := source.Parse("", config.Spec.Data); err == nil {
		document.URL = manifest.Spec.Git.URL
	}
	for _, stack := range state.Stacks {
		document.Stacks = append(document.Stacks, SourceStack{
			Stack: stack.Name, State: stack.State, Message: stack.Message, Commit: stack.Submitted.Commit,
			Warnings: stack.Warnings,
		})
	}
	return document
}

// Sources lists the Sources that are in force, sorted by name.
func Sources(ctx context.Context, c client.Client) ([]Source, error) {
	named, err := c.Sources(ctx)
	sources := []Source{}
	for _, one := range named {
		if config, found := one.Configs.InForce(); found {
			sources = append(sources, SourceOf(one.Name, config))
		}
	}
	return sources, err
}

// Abandoned is a stack whose newest revision came from a Source that has since been removed.
type Abandoned struct{ Stack, Source string }

// Warning says so.
func (a Abandoned) Warning() string {
	return a.Stack + " came from the Source " + a.Source + ", which has been removed; it runs on, and follows no commit"
}

// AbandonedStacks lists them, sorted by name. sources are those that exist.
func AbandonedStacks(ctx context.Context, c client.Client, sources []Source) ([]Abandoned, error) {
	revisions, err := c.Engine.Configs(ctx, engine.Filter{
		Labels: []string{v1alpha1.LabelSource, v1alpha1.LabelKind + "=" + string(v1alpha1.KindStack)},
	})
	found := map[string]Abandoned{}
	for _, config := range revisions {
		revision := store.RevisionOf(config)
		from, stack := revision.Provenance().Source, config.Spec.Labels[v1alpha1.LabelStack]
		if phase := revision.Status().Phase; phase != v1alpha1.PhaseSuperseded && phase != v1alpha1.PhaseInvalid &&
			!hasSource(sources, from) {
			found[stack] = Abandoned{stack, from}
		}
	}
	byStack := func(a, b Abandoned) int { return cmp.Compare(a.Stack, b.Stack) }
	return slices.SortedFunc(maps.Values(found), byStack), err
}

func hasSource(sources []Source, name string) bool {
	return slices.ContainsFunc(sources, func(s Source) bool { return s.Source == name })
}

// AddOrigin adds where a stack's newest revision came from, how the stack stands towards its Source,
// and which images it follows. What cannot be read is left out.
func (s *Status) AddOrigin(ctx context.Context, c client.Client, stored *v1alpha1.StackStatus) {
	if target := store.Target(stored); target != nil {
		s.Provenance, _ = ProvenanceOf(ctx, c.Engine, target.ID)
	}
	s.Followed, _ = FollowedImages(ctx, c.Engine, s.Stack)
	if sources, err := Sources(ctx, c); err == nil {
		s.AddSource(sources)
	}
}

// ProvenanceOf reads that of the revision with this config ID.
func ProvenanceOf(ctx context.Context, e engine.Engine, id string) (store.Provenance, error) {
	config, err := e.Config(ctx, id)
	return store.RevisionOf(config).Provenance(), err
}

// AddSource is the part of AddOrigin that needs all the Sources. Call it once Provenance is set.
func (s *Status) AddSource(sources []Source) {
	s.Warnings = slices.Clip(s.Warnings) // They may be the stored status's own.
	if s.Source != "" && !hasSource(sources, s.Source) {
		s.Warnings = append(s.Warnings, Abandoned{s.Stack, s.Source}.Warning())
	}
	for _, from := range sources {
		i := slices.IndexFunc(from.Stacks, func(stack SourceStack) bool { return stack.Stack == s.Stack })
		if i < 0 || from.Stacks[i].State == sourceapi.StackContested {
			continue
		}
		own := from.Stacks[i]
		s.Source, s.SourceState = from.Source, own.State
		switch own.State {
		case sourceapi.StackOutOfStep:
			s.Warnings = append(s.Warnings, "it is out of step with the Source "+from.Source+": "+own.Message)
		case sourceapi.StackInvalid, sourceapi.StackWaiting, sourceapi.StackLeft:
			s.Warnings = append(s.Warnings, "in the Source "+from.Source+" it is "+string(own.State)+": "+own.Message)
		default:
		}
	}
}

// Sync is one request to fetch. Phase is empty until a controller has answered.
type Sync struct {
	ID, Source string
	Created    time.Time
	Resubmit   []string
	Phase      v1alpha1.Phase
	Message    string
	By         store.Provenance
}

// Syncs lists those that are kept, of every Source, newest first.
func Syncs(ctx context.Context, e engine.Engine) (syncs []Sync, err error) {
	isSync := v1alpha1.LabelKind + "=" + string(sourceapi.KindSync)
	configs, err := e.Configs(ctx, engine.Filter{Labels: []string{isSync}})
	slices.SortFunc(configs, func(a, b swarm.Config) int { return cmp.Compare(store.Index(b), store.Index(a)) })
	for _, config := range configs {
		sync := store.SyncOf(config)
		syncs = append(syncs, Sync{
			ID: sync.ID, Source: sync.Request.Source, Created: sync.CreatedAt, Resubmit: sync.Request.Resubmit,
			Phase: sync.Phase(), Message: sync.Message(), By: sync.Provenance(),
		})
	}
	return syncs, err
}
