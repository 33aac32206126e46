package plan

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/swarm"
	"pgregory.net/rapid"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/store"
)

func revision(index uint64, manifest string, labels ...string) Revision {
	config := swarm.Config{ID: fmt.Sprint("r", index)}
	config.Spec.Labels = map[string]string{}
	for pair := range slices.Chunk(labels, 2) {
		config.Spec.Labels[pair[0]] = pair[1]
	}
	return Revision{store.Revision{Config: config, Index: index}, manifest}
}

func submitted(index uint64, manifest, source, commit string) Revision {
	return revision(index, manifest, v1alpha1.LabelSource, source, v1alpha1.LabelCommit, commit)
}

// ready is a stack whose last revision is Ready.
func ready(revisions ...Revision) Stack {
	status := &v1alpha1.StackStatus{Phase: v1alpha1.PhaseReady, Revision: len(revisions), StableRevision: len(revisions)}
	for i, r := range revisions {
		status.Revisions = append(status.Revisions, v1alpha1.RevisionStatus{
			Number: i + 1, ID: r.ID, Index: r.Index, Phase: v1alpha1.PhaseSuperseded, WasReady: true,
		})
	}
	status.Revisions[len(revisions)-1].Phase = v1alpha1.PhaseReady
	return Stack{status, revisions}
}

// settled is the Source infra, which has submitted the manifest m1 of shop for the commit c1, and has fetched that again.
func settled() Input {
	state := &sourceapi.SourceStatus{
		Since: 5, Config: "config", Commit: sourceapi.Commit{Hash: "c1"},
		Stacks: []sourceapi.StackStatus{{
			Name: "shop", State: sourceapi.StackReady,
			Submitted: sourceapi.Submission{ID: "r10", Index: 10, Commit: "c1", Manifest: "m1", Inputs: "i1"},
		}},
	}
	return Input{
		Name: "infra", Config: store.Source{Config: swarm.Config{ID: "config"}, Index: 5, State: state}, Stored: state,
		Stacks: map[string]Stack{"shop": ready(submitted(10, "m1", "infra", "c1"))},
		Poll: &Poll{Fetched: &Fetched{
			Commit: state.Commit, After: 20, Before: "c1", Stacks: []Wanted{{Name: "shop", Manifest: "m1", Inputs: "i1"}},
		}},
	}
}

func TestWhatIsSubmitted(t *testing.T) {
	change := func(in *Input) { in.Poll.Fetched.Stacks[0] = Wanted{Name: "shop", Manifest: "m2", Inputs: "i2"} }
	for name, c := range map[string]struct {
		edit func(*Input)
		// follows is the Submit's, or empty for no Submit.
		follows                  string
		state                    sourceapi.StackState
		first, outdated, requeue bool
	}{
		"nothing has changed":       {edit: func(*Input) {}, state: sourceapi.StackReady},
		"the stack has changed":     {edit: change, follows: "r10", state: sourceapi.StackWaiting},
		"only a comment has":        {edit: func(in *Input) { in.Poll.Fetched.Stacks[0].Inputs = "i2" }, state: sourceapi.StackReady},
		"a release renders it anew": {edit: func(in *Input) { in.Poll.Fetched.Stacks[0].Manifest = "m2" }, state: sourceapi.StackReady},
		"the commit is not stored yet": {
			edit:  func(in *Input) { change(in); in.Poll.Fetched.Commit.Hash = "c2" },
			state: sourceapi.StackWaiting, requeue: true,
		},
		"another replica has stored another commit": {
			edit:  func(in *Input) { change(in); in.Stored.Commit.Hash = "c3" },
			state: sourceapi.StackReady, outdated: true,
		},
		"another replica has submitted another commit": {
			edit: func(in *Input) {
				in.Stacks["shop"] = ready(submitted(10, "m1", "infra", "c1"), submitted(30, "m3", "infra", "c3"))
			},
			state: sourceapi.StackOutOfStep, outdated: true,
		},
		"the revision was stored and the status was not": {
			edit: func(in *Input) {
				change(in)
				in.Stacks["shop"] = ready(submitted(10, "m1", "infra", "c1"), submitted(30, "m2", "infra", "c1"))
			},
			state: sourceapi.StackReady,
		},
		"a removed Source has submitted since": {
			edit: func(in *Input) {
				in.Stacks["shop"] = ready(submitted(10, "m1", "infra", "c1"), submitted(30, "m9", "gone", "c9"))
			},
			follows: "r30", first: true, state: sourceapi.StackWaiting,
		},
		"a followed image has failed": {
			edit: func(in *Input) {
				stack := ready(submitted(10, "m1", "infra", "c1"),
					revision(30, "m1", v1alpha1.LabelSource, "infra", v1alpha1.LabelFollows, "r10"))
				stack.Status.StableRevision, stack.Status.Phase = 1, v1alpha1.PhaseFailed
				stack.Status.Revisions[1].Phase = v1alpha1.PhaseFailed
				in.Stacks["shop"] = stack
			},
			state: sourceapi.StackReady,
		},
		"the stack lacks tasks": {
			edit:  func(in *Input) { in.Stacks["shop"].Status.Phase = v1alpha1.PhaseDegraded },
			state: sourceapi.StackDegraded,
		},
		"an older Source that has not fetched yet lists a new stack": {
			edit: func(in *Input) {
				in.Stored.Stacks, in.Stacks = nil, nil
				in.Others = []Other{{Name: "older", Since: 1, Listed: []string{"shop"}}}
			},
			state: sourceapi.StackContested,
		},
	} {
		t.Run(name, func(t *testing.T) {
			in := settled()
			c.edit(&in)
			p := Make(in)
			var want []Submit
			if c.follows != "" {
				want = []Submit{{Stack: "shop", Follows: c.follows, First: c.first}}
			}
			if !slices.Equal(p.Submit, want) || p.Outdated != c.outdated || p.Requeue != c.requeue {
				t.Errorf("got %+v", p)
			}
			if got := p.Status.Stacks[0]; got.State != c.state {
				t.Errorf("shop is %s (%s), want %s", got.State, got.Message, c.state)
			}
		})
	}
}

func drawInput(t *rapid.T) Input {
	in, names := settled(), []string{"api", "edge", "shop"}
	oneOf := func(label string, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, label) }
	in.Notify, in.Spec.Suspend = true, oneOf("suspend", "", "", "", "yes") != ""
	in.Spec.CommitStatus = &sourceapi.CommitStatus{}
	in.Poll.Failure, in.Poll.Failures = oneOf("failure", "", "", "it is down"), 3
	fetched := in.Poll.Fetched
	fetched.Commit.Hash, fetched.Refused, fetched.Stacks = oneOf("commit", "c1", "c2"), oneOf("refused", "", "", "unsigned"), nil
	for i, name := range names {
		if manifest := oneOf(name+" in git", "", "m1", "m2", "broken"); manifest == "broken" {
			fetched.Stacks = append(fetched.Stacks, Wanted{Name: name, Invalid: strings.Repeat("x", 5000)})
		} else if manifest != "" {
			fetched.Stacks = append(fetched.Stacks, Wanted{Name: name, Manifest: manifest, Inputs: manifest, After: names[:i]})
		}
		if live := oneOf(name+" live", "", "m1", "m2"); live != "" {
			in.Stacks[name] = ready(submitted(uint64(11+i), live, oneOf("by", "infra", "other", ""), "c1"))
		}
	}
	return in
}

func TestPlanProperties(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := drawInput(t)
		before := in.Stored.DeepCopy()
		first := Make(in)
		if !reflect.DeepEqual(in.Stored, before) {
			t.Fatal("the input was changed")
		}

		in.Stored, in.Config.State = first.Status, first.Status
		second := Make(in)
		if !reflect.DeepEqual(first.Status, second.Status) || second.Requeue {
			t.Fatalf("a pass that learns nothing writes:\n%+v\n%+v", first.Status, second.Status)
		}
		if len(second.Submit) > 0 && (in.Spec.Suspend || in.Poll.Fetched.Refused != "") {
			t.Fatalf("submitted %v", second.Submit)
		}
		for _, submit := range second.Submit {
			i := slices.IndexFunc(in.Poll.Fetched.Stacks, func(w Wanted) bool { return w.Name == submit.Stack })
			for _, other := range in.Poll.Fetched.Stacks[i].After {
				if state := stackStatus(second.Status, other).State; state != sourceapi.StackReady {
					t.Fatalf("%s is submitted while %s is %q", submit.Stack, other, state)
				}
			}
		}
		for _, stack := range second.Status.Stacks {
			if fine := stack.State == sourceapi.StackReady || stack.State == sourceapi.StackLeft; len(stack.Message) > maxStackMessage ||
				(second.Status.Phase == v1alpha1.PhaseReady && !fine) {
				t.Fatalf("the Source is %s with %+v", second.Status.Phase, stack)
			}
		}
	})
}

func TestFollowedCopyOfAnOldSubmissionTakesNoStackFromItsKeeper(t *testing.T) {
	in := settled()
	copied := revision(30, "m0", v1alpha1.LabelSource, "former", v1alpha1.LabelCommit, "c0", v1alpha1.LabelFollows, "r3")
	in.Stacks["shop"] = ready(copied)
	in.Others = []Other{{Name: "former", Since: 40, Listed: []string{"shop"}}}
	if state := Make(in).Status.Stacks[0].State; state != sourceapi.StackOutOfStep {
		t.Errorf("its keeper has shop as %s", state)
	}
}
