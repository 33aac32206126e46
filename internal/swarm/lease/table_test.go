package lease

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/stackop/stackop/api/v1alpha1"
)

func TestLabelsAreReadable(t *testing.T) {
	table, _ := Parse(nil).Claim("a", []string{"web", "db"}, nil)
	table, _ = table.Claim("a", []string{"web", "db"}, []string{"db"})
	want := map[string]string{
		"stackop.kind": "Leases", "stackop.stack": "shop", "stackop.format": "1", "stackop.epoch": "2",
		"stackop.lease.web": "a epoch 1", "stackop.lease.db": "person epoch 2",
	}
	if diff := cmp.Diff(want, table.Labels("shop")); diff != "" {
		t.Errorf("labels (-want +got):\n%s", diff)
	}
}

func TestParseSurvivesDamage(t *testing.T) {
	table := Parse(map[string]string{
		"stackop.epoch": "many", "stackop.lease.free": "", "stackop.lease.bare": "a", "stackop.lease.web": "b epoch 7", "other": "c epoch 9",
	})
	if got := table.Controllers(); !slices.Equal(got, []string{"a", "b"}) {
		t.Errorf("controllers = %v, want a and b", got)
	}
	claimed, _ := table.Claim("c", []string{"web"}, nil)
	if got := claimed.Labels("shop")["stackop.lease.web"]; got != "c epoch 8" {
		t.Errorf("the lease is %q, want it past the highest epoch in use", got)
	}
}

func TestTableProperties(t *testing.T) {
	services := []string{"web", "db", "api"}
	rapid.Check(t, func(t *rapid.T) {
		table, highest := Parse(nil), map[string]uint64{}
		for range rapid.IntRange(1, 20).Draw(t, "steps") {
			self := rapid.SampledFrom([]string{"a", "b"}).Draw(t, "self")
			before := table.Labels("shop")
			next, changed := table.Release(self)
			if slices.Contains(next.Controllers(), self) || !slices.Equal(next.Held(), table.Held()) {
				t.Fatalf("releasing %s made %v of %v", self, next, table)
			}
			if rapid.Bool().Draw(t, "claim") {
				wanted := rapid.SliceOf(rapid.SampledFrom(services)).Draw(t, "wanted")
				held := rapid.SliceOfN(rapid.SampledFrom(append(services, v1alpha1.HoldAll)), 0, 2).Draw(t, "held")
				next, changed = table.Claim(self, wanted, held)
				for _, service := range services {
					want := ""
					if slices.Contains(held, service) || slices.Contains(held, v1alpha1.HoldAll) {
						want = Person
					} else if slices.Contains(wanted, service) {
						want = self
					}
					if got := next.Holder(service); got != want {
						t.Fatalf("%s is held by %q, want %q", service, got, want)
					}
				}
				if _, again := next.Claim(self, wanted, held); again {
					t.Fatal("the same claim again is a change")
				}
			}

			if !cmp.Equal(before, table.Labels("shop")) || changed == cmp.Equal(before, next.Labels("shop")) {
				t.Fatalf("changed = %t, from %v to %v", changed, before, next)
			}
			for service, lease := range next.leases {
				if lease != table.leases[service] && lease.epoch <= highest[service] {
					t.Fatalf("%s changed hands at epoch %d, after %d", service, lease.epoch, highest[service])
				}
				highest[service] = lease.epoch
			}
			if table = Parse(next.Labels("shop")); !cmp.Equal(table.Labels("shop"), next.Labels("shop")) {
				t.Fatalf("%v was read back as %v", next, table)
			}
		}
	})
}
