package spec

import (
	"testing"

	"github.com/docker/docker/api/types/swarm"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/stackop/stackop/api/v1alpha1"
)

// checkBytes compares as Swarm does, to which a nil struct and an empty one differ, but not so lists and maps.
func checkBytes(t rapid.TB, want, got swarm.ServiceSpec) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

func TestMergeReachesWhatIsWanted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		base, want := wanting(anySpec.Draw(t, "base")), wanting(anySpec.Draw(t, "want"))
		live := Fresh(base)
		wantBefore := Clone(want.Spec)
		next := Merge(live, base, want)

		if drift := Drifted(next, want); len(drift) > 0 {
			t.Fatalf("the result has drifted: %v", drift)
		}
		if Restarts(next, want.Spec) {
			t.Fatalf("the result's tasks differ: %v", Compare(next, want.Spec))
		}
		checkBytes(t, next, Merge(next, want, want))

		for _, l := range leavesOf(&next, false) {
			alter(l.value)
		}
		checkBytes(t, Fresh(base), live)
		checkBytes(t, wantBefore, want.Spec)
	})
}

func TestMergeWritesBackTheLiveBytes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		base := wanting(anySpec.Draw(t, "base"))
		live := shuffled(t, base.Spec)
		live.TaskTemplate.ForceUpdate += 3
		checkBytes(t, Stamp(live, base), Merge(live, base, base))

		next := Clone(base.Spec)
		next.TaskTemplate.ContainerSpec.User = "somebody"
		want := wanting(next)
		expected := Stamp(live, want)
		expected.TaskTemplate.ContainerSpec.User = "somebody"
		checkBytes(t, expected, Merge(live, base, want))
		checkBytes(t, expected, Merge(live, nil, want))
	})
}

func TestAdoptingTheSameMeaningChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := wanting(anySpec.Draw(t, "want"))
		live := shuffled(t, want.Spec)
		putEntry(&live.Labels, "somebody.else", new("x"))
		baseline := Adopt(live, want)
		if baseline.SpecHash != want.SpecHash || baseline.TaskHash != want.TaskHash {
			t.Fatalf("the baseline differs: %v", Changed(&baseline, want))
		}
		checkBytes(t, Stamp(live, want), Merge(live, &baseline, want))
	})
}

type edit = func(s *swarm.ServiceSpec)

func edits(all ...edit) edit {
	return func(s *swarm.ServiceSpec) {
		for _, e := range all {
			e(s)
		}
	}
}

func scale(n uint64) edit {
	return func(s *serviceSpec) { s.Mode.Replicated.Replicas = &n }
}

func label(key, value string) edit {
	return func(s *serviceSpec) { s.Labels[key] = value }
}

func variables(lines ...string) edit {
	return func(s *serviceSpec) { s.TaskTemplate.ContainerSpec.Env = lines }
}

func dns(config *swarm.DNSConfig) edit {
	return func(s *serviceSpec) { s.TaskTemplate.ContainerSpec.DNSConfig = config }
}

func image(reference, digest string) edit {
	return func(s *serviceSpec) {
		s.Labels[v1alpha1.LabelImage], s.TaskTemplate.ContainerSpec.Image = reference, reference+"@sha256:"+digest
	}
}

func TestWhoOwnsAField(t *testing.T) {
	nothing := edits()
	neverRestart := func(s *serviceSpec) { s.TaskTemplate.RestartPolicy = &swarm.RestartPolicy{Condition: "none"} }
	startFirst := func(s *serviceSpec) { s.UpdateConfig = &swarm.UpdateConfig{Order: "start-first"} }
	oomScore := func(score int64) edit {
		return func(s *serviceSpec) { s.TaskTemplate.ContainerSpec.OomScoreAdj = score }
	}
	for _, test := range []struct {
		name string
		// base edits a plain spec. byHand and manifest each edit base, and result edits the live spec.
		base, byHand, manifest, result edit
		ignore, drift                  []string
	}{
		{name: "replicas that the manifest does not give", base: nothing, byHand: scale(7), manifest: image("app:2", "2"), result: image("app:2", "2")},
		{name: "replicas that it gives", base: scale(2), byHand: scale(7), manifest: nothing, result: scale(2), drift: []string{"deploy.replicas"}},
		{name: "replicas that it starts to give", base: nothing, byHand: scale(7), manifest: scale(1), result: scale(1)},
		{name: "replicas under ignore", base: scale(2), byHand: scale(7), manifest: scale(3), result: nothing, ignore: []string{"deploy.replicas"}},
		{name: "a cron tool's scaling", base: edits(neverRestart, scale(0)), byHand: scale(1), manifest: nothing, result: nothing},
		{name: "a changed cron service", base: edits(neverRestart, scale(0)), byHand: scale(1), manifest: variables("A=2"), result: edits(variables("A=2"), scale(0))},
		{name: "another tool's label", base: nothing, byHand: label("theirs", "x"), manifest: label("ours", "y"), result: label("ours", "y")},
		{name: "a label of ours, edited", base: label("ours", "x"), byHand: label("ours", "y"), manifest: nothing, result: label("ours", "x"), drift: []string{"deploy.labels.ours"}},
		{name: "a label of ours, dropped", base: label("ours", "x"), byHand: nothing,
			manifest: func(s *serviceSpec) { delete(s.Labels, "ours") }, result: func(s *serviceSpec) { delete(s.Labels, "ours") }},
		{name: "a variable added by hand", base: variables("A=1"), byHand: variables("B=2", "A=1"), manifest: nothing, result: variables("A=1"), drift: []string{"environment.B"}},
		{name: "one variable under ignore", base: variables("A=1"), byHand: variables("A=1", "C=3"), manifest: variables("A=1", "B=2"),
			result: variables("A=1", "B=2", "C=3"), ignore: []string{"environment.C"}},
		{name: "the update config that we chose", base: nothing, byHand: startFirst, manifest: nothing, result: nothing},
		{name: "a recent field, removed", base: oomScore(5), byHand: oomScore(0), manifest: nothing, result: oomScore(5), drift: []string{"oom_score_adj"}},
		{name: "the last name server, dropped", base: dns(&swarm.DNSConfig{Nameservers: []string{"a"}}), byHand: nothing, manifest: dns(nil), result: dns(nil)},
		{name: "a new tag for the digest", base: nothing, byHand: nothing, manifest: edits(image("app:2", "1"), variables("A=1")), result: variables("A=1")},
		{name: "a new registry for the digest", base: nothing, byHand: nothing, manifest: edits(image("new.example/app:1", "1"), scale(2)), result: scale(2)},
		{name: "a new registry, where tasks restart anyway", base: nothing, byHand: nothing,
			manifest: edits(image("new.example/app:1", "1"), variables("A=1")), result: edits(image("new.example/app:1", "1"), variables("A=1"))},
	} {
		t.Run(test.name, func(t *testing.T) {
			edited := func(s swarm.ServiceSpec, e edit) swarm.ServiceSpec {
				s = Clone(s)
				e(&s)
				return s
			}
			plain := parse(t, `{"Labels": {}, "Mode": {"Replicated": {}}, "TaskTemplate": {"ContainerSpec": {}}}`)
			base := wanting(edited(plain, edits(image("app:1", "1"), test.base)), test.ignore...)
			live, want := edited(Fresh(base), test.byHand), wanting(edited(base.Spec, test.manifest), test.ignore...)
			if diff := cmp.Diff(test.drift, Fields(Drifted(live, base))); diff != "" {
				t.Errorf("drift (-want +got):\n%s", diff)
			}
			checkBytes(t, Stamp(edited(live, test.result), want), Merge(live, base, want))
		})
	}
}

func TestParkingIsOutsideAJobsMeaning(t *testing.T) {
	for _, mode := range []string{`"ReplicatedJob": {"MaxConcurrent": 3, "TotalCompletions": 3}`, `"GlobalJob": {}`} {
		want := wanting(parse(t, `{"Mode": {`+mode+`}, "TaskTemplate": {"ContainerSpec": {}, "Placement": {"Constraints": ["a==b"]}}}`))
		live := Fresh(want)
		parked, changed := Park(live)
		if _, again := Park(parked); !changed || again || !Parked(parked) || Parked(live) {
			t.Errorf("%s: Park changed it: %v, and then again: %v", mode, changed, again)
		}
		if drift := Drifted(parked, want); len(drift) > 0 {
			t.Errorf("%s: drift %v", mode, drift)
		}
		if got := Adopt(parked, want); got.SpecHash != want.SpecHash {
			t.Errorf("%s: the baseline differs: %v", mode, Changed(&got, want))
		}
		checkBytes(t, live, Merge(parked, want, want))
	}
	for _, mode := range []string{`"Global": {}`, `"Replicated": {}`, `"ReplicatedJob": {"MaxConcurrent": 0, "TotalCompletions": 0}`} {
		if _, changed := Park(parse(t, `{"Mode": {`+mode+`}}`)); changed {
			t.Errorf("%s was parked", mode)
		}
	}
}
