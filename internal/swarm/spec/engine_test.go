package spec_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/docker/docker/api/types/swarm"
	"github.com/google/go-cmp/cmp"

	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/test/lab"
)

// An engine fills in defaults, which must not look like drift. An old one drops the recent fields, and no others.
func TestWhatAnEngineReadsBackMeansTheSame(t *testing.T) {
	data, err := os.ReadFile("testdata/rich.json")
	want := &spec.Service{}
	if err == nil {
		err = json.Unmarshal(data, &want.Spec)
	}
	if err != nil {
		t.Fatal(err)
	}
	want.Spec.Mode.Replicated.Replicas = new(uint64(0))
	want.SpecHash, want.TaskHash = spec.Hashes(want.Spec)

	for _, version := range []lab.Version{lab.Oldest, lab.Newest} {
		t.Run(string(version), func(t *testing.T) {
			l := lab.Start(t, lab.Options{Engine: version})
			ids := spec.IDs{
				Configs: map[string]string{"shop_conf": l.WithStdin("x").Docker("config", "create", "shop_conf", "-").OK(t)},
				Secrets: map[string]string{"shop_token": l.WithStdin("x").Docker("secret", "create", "shop_token", "-").OK(t)},
			}
			names := map[string]string{}
			for _, name := range []string{"shop_front", "shop_back"} {
				names[l.Docker("network", "create", "-d", "overlay", name).OK(t)] = name
			}
			sent, err := spec.Bind(spec.Fresh(want), ids)
			if err == nil {
				_, err = l.API(t).ServiceCreate(t.Context(), sent, swarm.ServiceCreateOptions{})
			}
			if err != nil {
				t.Fatal(err)
			}

			want := want
			if version == lab.Oldest {
				want = spec.WithoutRecentFields(want)
			}
			for _, defaults := range []bool{false, true} {
				service, _, err := l.API(t).ServiceInspectWithRaw(t.Context(), sent.Name, swarm.ServiceInspectOptions{InsertDefaults: defaults})
				if err != nil {
					t.Fatal(err)
				}
				live := spec.Named(service.Spec, func(id string) string { return names[id] })
				if drift := spec.Drifted(live, want); len(drift) > 0 {
					t.Errorf("drift: %v", drift)
				}
				if diff := cmp.Diff(live, spec.Merge(live, want, want)); diff != "" {
					t.Errorf("Merge does not write back the live bytes (-live +merged):\n%s", diff)
				}
				if specHash, _ := spec.Hashes(live); version == lab.Newest && specHash != want.SpecHash {
					t.Errorf("the hash moved: %v", spec.Compare(want.Spec, live))
				}
			}
		})
	}
}
