//go:build !race

package sim_test

// This file has the sabotages of Sources.

import (
	"context"
	"math"
	"regexp"
	"slices"

	"github.com/docker/docker/api/types/swarm"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/source"
	"github.com/stackop/stackop/internal/forge"
	"github.com/stackop/stackop/internal/git"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/test/sim"
)

var sourceSabotages = []featureSabotage{
	{"the commit before the tip is fetched", sim.NotInGit, onGit(fetchOneBehind)},
	{"a Ready stack is submitted again", sim.SubmittedTwice, resubmitWhen(sourceapi.StackReady)},
	{"a Failed stack is submitted again", sim.FailureRetried, resubmitWhen(sourceapi.StackFailed)},
	{"a stack that is out of step is submitted again", sim.PersonUndone, resubmitWhen(sourceapi.StackOutOfStep)},
	{"after is not read", sim.BeforeItsTurn, misreadData(`, after: \[\w+\]`, "")},
	{"suspend is not read", sim.AfterSuspend, misreadData("suspend: true", "suspend: false")},
	{"a contested stack reads as one's own", sim.TookTurns, claimContested},
	{"only a stack's first revision is stored", sim.NotSubmitted, onEngine(storeOnlyFirst)},
	{"a branch is read only once", sim.WrongPhase, onGit(resolveOnce)},
	{"only pending statuses reach the forge", sim.WrongReport, postOnlyPending},
	{"each poll fetches", sim.BusySource, onGit(fetchAtEachPoll)},
}

func onGit(wrap func(source.Git) source.Git) func(*sim.Replica) {
	return func(r *sim.Replica) { r.Git = wrap(r.Git) }
}

// misreadData replaces each match of a pattern in what configs hold.
func misreadData(pattern, replacement string) func(*sim.Replica) {
	matcher := regexp.MustCompile(pattern)
	return onEngine(func(e engine.Engine) engine.Engine {
		return misread{Engine: e, config: func(config *swarm.Config) {
			config.Spec.Data = matcher.ReplaceAll(config.Spec.Data, []byte(replacement))
		}}
	})
}

// misreadEntries edits what a Source's state says of the stacks in one state.
func misreadEntries(state sourceapi.StackState, edit func(*sourceapi.StackStatus)) func(*sim.Replica) {
	return onEngine(func(e engine.Engine) engine.Engine {
		return misread{Engine: e, config: func(config *swarm.Config) {
			if config.Spec.Labels[v1alpha1.LabelKind] != string(sourceapi.KindSource) {
				return
			}
			status := store.SourceOf(*config).State
			if status == nil {
				return
			}
			for i := range status.Stacks {
				if status.Stacks[i].State == state {
					edit(&status.Stacks[i])
				}
			}
			config.Spec.Labels = withState(config.Spec.Labels, status)
		}}
	})
}

func resubmitWhen(state sourceapi.StackState) func(*sim.Replica) {
	return misreadEntries(state, func(entry *sourceapi.StackStatus) { entry.Resubmit = true })
}

var claimContested = misreadEntries(sourceapi.StackContested, func(entry *sourceapi.StackStatus) {
	entry.Submitted.Index = math.MaxInt32
})

func storeOnlyFirst(e engine.Engine) engine.Engine { return storingOnlyFirst{e} }

type storingOnlyFirst struct{ engine.Engine }

func (e storingOnlyFirst) CreateConfig(ctx context.Context, config swarm.ConfigSpec) (string, error) {
	if config.Labels[v1alpha1.LabelCommit] != "" {
		if _, err := e.Config(ctx, store.StatusName(config.Labels[v1alpha1.LabelStack])); err == nil {
			return "", engine.NewError(engine.ErrRefused, "not today")
		}
	}
	return e.Engine.CreateConfig(ctx, config)
}

func postOnlyPending(r *sim.Replica) {
	post := r.Post
	r.Post = func(status forge.Status) error {
		if status.State != forge.Pending {
			return nil
		}
		return post(status)
	}
}

func fetchOneBehind(g source.Git) source.Git { return fetchingBehind{g, map[string][]git.Tip{}} }

type fetchingBehind struct {
	source.Git
	asked map[string][]git.Tip
}

func (g fetchingBehind) Fetch(
	ctx context.Context, remote git.Remote, tip git.Tip, previous git.Tree,
) (git.Commit, git.Tree, error) {
	asked := slices.Compact(append(g.asked[remote.URL], tip))
	g.asked[remote.URL] = asked
	return g.Git.Fetch(ctx, remote, asked[max(len(asked)-2, 0)], previous)
}

func resolveOnce(g source.Git) source.Git { return resolvingOnce{g, map[string]git.Tip{}} }

type resolvingOnce struct {
	source.Git
	first map[string]git.Tip
}

func (g resolvingOnce) Resolve(ctx context.Context, remote git.Remote, ref git.Ref) (git.Tip, error) {
	tip, err := g.Git.Resolve(ctx, remote, ref)
	if _, known := g.first[remote.URL]; !known && err == nil {
		g.first[remote.URL] = tip
	}
	return g.first[remote.URL], err
}

func fetchAtEachPoll(g source.Git) source.Git { return fetchingAlways{g} }

type fetchingAlways struct{ source.Git }

func (g fetchingAlways) Resolve(ctx context.Context, remote git.Remote, ref git.Ref) (git.Tip, error) {
	tip, err := g.Git.Resolve(ctx, remote, ref)
	if err == nil {
		_, _, err = g.Fetch(ctx, remote, tip, nil)
	}
	return tip, err
}
