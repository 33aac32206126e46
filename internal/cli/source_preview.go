package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/git"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/secrets/sops"
	"github.com/stackop/stackop/internal/source"
	"github.com/stackop/stackop/internal/stackfile/bundle"
	"github.com/stackop/stackop/internal/text"
)

// preview reads the repository as the controllers will, and prints what they would change.
// It fails if none of the stacks could be deployed.
func (a *sourceAdd) preview(ctx context.Context) ([]report.Plan, error) {
	stacks, err := a.readRepository(ctx)
	if err != nil {
		return nil, err
	}
	others, err := report.Sources(ctx, a.Client)
	if err != nil {
		return nil, err
	}
	plans := []report.Plan{}
	var faults []error
	for _, stack := range stacks {
		plan, err := a.planStack(ctx, stack, others)
		if plan != nil {
			plans = append(plans, *plan)
		}
		if _, isFault := errors.AsType[*exitError](err); isFault {
			faults = append(faults, err)
		} else if err != nil {
			return nil, err
		}
	}
	if len(faults) == len(stacks) {
		return nil, fmt.Errorf("%w\nNothing was stored", errors.Join(faults...))
	}
	for _, fault := range faults {
		a.warn(fault.Error())
	}
	return plans, nil
}

func (a *sourceAdd) readRepository(ctx context.Context) ([]source.Stack, error) {
	spec := &a.manifest.Spec
	guess := len(spec.Stacks) == 0 && spec.Discover == ""
	if guess {
		spec.Discover = "*/compose.yml" // The rest is checked before any server is asked.
	}
	if _, err := a.encode(); err != nil {
		return nil, err
	}
	a.warn(source.Warnings(*spec)...)
	access, err := source.Open(*spec, func(sealed string) ([]byte, error) { return a.plaintext[sealed], nil })
	if err != nil {
		return nil, &exitError{exitInvalid, err}
	}
	tree, err := a.fetch(ctx, access.Remote)
	if err != nil {
		return nil, err
	}
	if guess {
		if spec.Stacks, spec.Discover, err = source.Guess(tree, cmp.Or(a.flags.stack, a.name)); err != nil {
			return nil, &exitError{exitInvalid, fmt.Errorf("%w; name one with -c, or several with --discover", err)}
		}
	}
	// The controllers' own key is out of reach, but a person's may open the same files.
	local, _ := sops.LocalKeys(os.Getenv)
	stacks, err := source.Renderer{
		Spec: *spec, Keys: slices.Concat(access.SOPSKeys, local), KeyOptional: true,
		Salt: sync.OnceValues(func() ([]byte, error) { return saltOrPlaceholder(ctx, a.Engine) }),
	}.Render(ctx, tree, nil)
	if err == nil && len(stacks) == 0 {
		err = &exitError{exitInvalid, fmt.Errorf("%s matches no file of the commit", spec.Discover)}
	}
	return stacks, err
}

func (a *sourceAdd) fetch(ctx context.Context, remote git.Remote) (git.Tree, error) {
	tip, err := git.Client{}.Resolve(ctx, remote, source.RefOf(a.manifest.Spec.Git))
	if err != nil {
		return nil, err
	}
	commit, tree, err := git.Client{}.Fetch(ctx, remote, tip, nil)
	if err != nil {
		return nil, err
	}
	a.people().Say(fmt.Sprintf("%s is at %s by %s: %s", tip.Name, text.Commit(tip.Hash), commit.Author, commit.Subject))
	if verify := a.manifest.Spec.Verify; verify != nil {
		if err := commit.Verify(verify.AllowedSigners); err != nil {
			return nil, &exitError{exitFailed, err}
		}
	}
	return tree, nil
}

// planStack returns an *exitError for a stack that would not be deployed. The plan is nil if none can be made.
func (a *sourceAdd) planStack(ctx context.Context, stack source.Stack, others []report.Source) (*report.Plan, error) {
	a.warn(stack.Warnings...)
	if keeper := keeperAmong(others, stack.Name); keeper != "" && keeper != a.name {
		return nil, &exitError{exitFailed,
			fmt.Errorf("%s belongs to the Source %s, which keeps it", stack.Name, keeper)}
	}
	if _, unchecked := errors.AsType[*bundle.UncheckedError](stack.Err); unchecked ||
		(stack.Err == nil && len(stack.Bundle.Unopened) > 0) {
		a.warn("what would change in " + stack.Name + " cannot be shown, as no key here opens its SOPS files")
		return nil, nil
	}
	if stack.Err != nil {
		return nil, &exitError{exitInvalid, fmt.Errorf("%s is Invalid: %w", stack.Name, stack.Err)}
	}
	plan, err := report.PlanOf(ctx, a.Engine, client.Input{Bundle: stack.Bundle})
	if err != nil {
		return nil, err
	}
	plan = report.Concealed(plan)
	a.warn(plan.Warnings...)
	a.people().Say("")
	a.people().Plan(plan)
	if plan.Refusal != "" {
		return &plan, &exitError{exitFailed,
			fmt.Errorf("%s would fail, and change nothing: %s", stack.Name, plan.Refusal)}
	}
	return &plan, nil
}

func keeperAmong(sources []report.Source, stack string) string {
	for _, other := range sources {
		if slices.ContainsFunc(other.Stacks, func(s report.SourceStack) bool {
			return s.Stack == stack && s.State != sourceapi.StackLeft && s.State != sourceapi.StackContested
		}) {
			return other.Source
		}
	}
	return ""
}
