package plan

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/tags"
	"github.com/stackop/stackop/test/fixture"
)

func version(patch int) tags.Image {
	return tags.Image{Repository: "app", Tag: fmt.Sprint("1.4.", patch), Digest: fmt.Sprint("sha256:", patch)}
}

// readyOn is a stack with one service on each of these patch versions, and a registry that has the listed ones.
func readyOn(running, listed []int, minAge time.Duration) Input {
	stack := &spec.Stack{}
	status := &v1alpha1.StackStatus{
		Revision: 1, StableRevision: 1, Stable: "5", Services: map[string]*v1alpha1.ServiceStatus{},
		Revisions: []v1alpha1.RevisionStatus{{Number: 1, ID: "r1", Index: 5, Phase: v1alpha1.PhaseReady, WasReady: true, Record: "5"}},
	}
	for i, patch := range running {
		service := fixture.Service(fmt.Sprint("s", i), "app:1.4.0", func(s *swarm.ServiceSpec) {
			s.TaskTemplate.ContainerSpec.Image = version(patch).String()
		})
		service.Follow = &v1alpha1.Follow{Semver: "~1.4", MinAge: &metav1.Duration{Duration: minAge}}
		stack.Services, status.Services[service.Name] = append(stack.Services, *service), &v1alpha1.ServiceStatus{From: "5"}
	}
	known := func(ask Ask) (answer Answer, found bool) {
		for _, patch := range listed {
			if answer.Tags = append(answer.Tags, version(patch).Tag); ask.Image == version(patch).Name() {
				answer.Digest = version(patch).Digest
			}
		}
		return answer, true
	}
	return Input{Known: known, Controller: "c1", Now: time.Unix(1e9, 0), Snapshot: &snapshot.Stack{
		Name: fixture.Stack, Status: &store.Status{State: status},
		Revisions: []store.Revision{{Config: swarm.Config{ID: "r1"}, Index: 5}},
		Records:   map[v1alpha1.RecordKey]store.Record{"5": {Key: "5", Stack: stack}},
	}}
}

// after is the input once a plan's state has been stored and read again.
func after(in Input, p Plan) Input {
	if labels, _ := p.State.Labels(); p.WriteState {
		in.Stored, in.StoredAt = store.FollowStateOf(swarm.Config{Spec: store.Labelled("", labels)}), 9
	}
	return in
}

func TestOfferIsTheHighestUntriedVersionAndMovesOnlyUp(t *testing.T) {
	patches := func(least int) *rapid.Generator[[]int] { return rapid.SliceOfN(rapid.IntRange(0, 12), least, 5) }
	rapid.Check(t, func(t *rapid.T) {
		running, listed, failed := patches(1).Draw(t, "running"), patches(1).Draw(t, "listed"), patches(0).Draw(t, "failed")
		in := readyOn(running, listed, 0)
		for _, patch := range failed {
			in.Stored.Tried = append(in.Stored.Tried, store.TriedImage{Image: version(patch).String(), Outcome: store.ImageFailed})
		}
		p := Make(in)

		highest, want := slices.Max(listed), store.Offer{}
		for i, patch := range running {
			if patch < highest && highest >= slices.Max(slices.Concat(running, failed)) && !slices.Contains(failed, highest) {
				want[fmt.Sprint("s", i)] = version(highest).String()
			}
		}
		var got store.Offer
		if p.Revision != nil {
			got = store.RevisionOf(swarm.Config{Spec: *p.Revision}).Offer()
		}
		if fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("offered %v, want %v", got, want)
		}
		if again := Make(after(in, p)); again.WriteState {
			t.Fatalf("the same input changes %+v to %+v", p.State, again.State)
		}
	})
}

func TestNoHostsClockMakesAnImageOldEnoughEarly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in, elapsed := readyOn([]int{0}, []int{0, 1}, time.Hour), time.Duration(0)
		for i := 0; ; i++ {
			p := Make(in)
			if (p.Revision != nil && elapsed < time.Hour) || (p.Revision == nil && p.RequeueAfter <= 0) {
				t.Fatalf("after %s the plan is %+v", elapsed, p)
			}
			if in = after(in, p); p.Revision != nil {
				return
			}
			in.Now, elapsed = in.Now.Add(p.RequeueAfter), elapsed+p.RequeueAfter
			if i < 20 && rapid.Bool().Draw(t, "takeover") {
				in.Controller, in.Now = fmt.Sprint("c", i+2), in.Now.Add(time.Duration(rapid.IntRange(-48, 48).Draw(t, "skew"))*time.Hour)
			}
		}
	})
}

func TestNothingIsDecidedOnHalfAStack(t *testing.T) {
	for name, lose := range map[string]func(*snapshot.Stack){
		"the Status":   func(s *snapshot.Stack) { s.Status = nil },
		"the Record":   func(s *snapshot.Stack) { s.Records = nil },
		"a baseline":   func(s *snapshot.Stack) { s.State().Services["s0"].From = "7" },
		"the manifest": func(s *snapshot.Stack) { s.Revisions = nil },
	} {
		in := readyOn([]int{0}, []int{0, 1}, 0)
		in = after(in, Make(in))
		lose(in.Snapshot)
		if p := Make(in); p.WriteState || p.RemoveState || p.Revision != nil {
			t.Errorf("without %s the plan is %+v", name, p)
		}
	}
}

func TestTurnsAreKeptUntilADeleteHasRemovedTheServices(t *testing.T) {
	in := readyOn([]int{0}, []int{0, 1}, 0)
	in = after(in, Make(in))
	in.Snapshot.State().Deletion = &v1alpha1.DeletionStatus{}
	if p := Make(in); p.WriteState || p.RemoveState || p.Revision != nil {
		t.Errorf("while a service is left the plan is %+v", p)
	}
	in.Snapshot.State().Services = nil
	if !Make(in).RemoveState {
		t.Error("the state outlives the services")
	}
}

func TestBusyTagPushesOutOnlyItsOwnDigests(t *testing.T) {
	entries := []store.TriedImage{{Image: version(1).String(), Outcome: store.ImageFailed, Index: 1}}
	for i := range uint64(2 * maxTried) {
		entries = append(entries, store.TriedImage{Image: fmt.Sprint("app:edge@sha256:", i), Outcome: store.ImageReplaced, Index: i + 2})
	}
	kept := bounded(entries)
	if len(kept) != maxTriedPerTag+1 || kept[0] != entries[0] || kept[maxTriedPerTag] != entries[2*maxTried] {
		t.Errorf("kept %v", kept)
	}
	if again := bounded(slices.Concat(kept, entries)); !slices.Equal(again, kept) {
		t.Errorf("the history adds what was dropped: %v", again)
	}
}

func TestWhichFailuresAreOnlyAPull(t *testing.T) {
	for cause, want := range map[string]bool{
		"web: task rejected on n2: No such image: app:1@sha256:0":                              true,
		`web: 0/1 tasks up after the deadline: task rejected on n1: failed to resolve "app:1"`: true,
		"web: task failed on n2: non-zero exit (1)":                                            false,
		"web: task rejected on n2: invalid mount config":                                       false,
		"web: check http: failed to resolve tasks.web":                                         false,
		"aborted": false,
	} {
		if got := couldNotPull(cause); got != want {
			t.Errorf("%s: got %t", cause, got)
		}
	}
}
