package plan

import (
	"errors"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/lease"
	"github.com/stackop/stackop/internal/swarm/store"
)

// noise makes text that does not compress.
type noise struct{ *rand.Rand }

func (n noise) of(alphabet string, length int) string {
	text := make([]byte, length)
	for i := range text {
		text[i] = alphabet[n.IntN(len(alphabet))]
	}
	return string(text)
}

func (n noise) word(length int) string { return n.of("abcdefghijklmnopqrstuvwxyz0123456789", length) }
func (n noise) hex(length int) string  { return n.of("0123456789abcdef", length) }

// busiest is a service in the middle of a promotion, with every message as long as the given length.
func (n noise) busiest(length int) *v1alpha1.ServiceStatus {
	instant := func() v1alpha1.Instant { return v1alpha1.Instant(9e8 + n.IntN(1e5)) }
	return &v1alpha1.ServiceStatus{
		Summary: store.Summary("Promoting 1/2", n.word(length)), From: "1234567", Back: "1234567",
		Change: &v1alpha1.Change{
			Kind: v1alpha1.ChangeUpdate, Strategy: v1alpha1.StrategyCanary, Wave: 1, Stage: v1alpha1.StageWritten,
			Detail: n.word(length),
			Trial: &v1alpha1.Trial{
				ID: "7654321/" + n.hex(8) + "/" + n.hex(4), Failures: 1, LastFailure: n.word(length),
				Waiting: instant(), Soaking: instant(), Routed: instant(), SoakMillis: 30000, Tasks: n.hex(8),
				Checks: []v1alpha1.CheckStatus{{Name: "smoke", State: v1alpha1.ResultPassed, Message: n.word(length)}},
			},
		},
		Write: &v1alpha1.Write{Record: "7654321", SpecHash: "v1-" + n.hex(32), Since: instant()},
		Watch: &v1alpha1.Watch{
			NewTasks: true, Replaces: true, Ended: []string{n.word(25), n.word(25)}, Most: 1, Progress: instant(),
			Steady: v1alpha1.Steady{Tasks: n.hex(8), Since: instant()},
		},
		Bake:      &v1alpha1.Bake{TaskHash: n.hex(8)},
		Unhealthy: &v1alpha1.Unhealthy{Message: n.word(length)},
	}
}

func TestLargestStackThatIsAdmittedFitsAtItsBusiest(t *testing.T) {
	for _, nameLength := range []int{6, 61} {
		n := noise{rand.New(rand.NewPCG(1, 2))}
		status := &v1alpha1.StackStatus{Services: map[string]*v1alpha1.ServiceStatus{}}
		each := store.RoomFor([]string{n.word(nameLength)}, nil) - store.RoomFor(nil, nil)
		var names []string
		for range (store.MaxLabelBytes - store.RoomFor(nil, nil)) / each {
			names = append(names, n.word(nameLength))
			status.Services[names[len(names)-1]] = n.busiest(70)
		}
		for range 30 {
			status.Warnings = append(status.Warnings, n.word(1000))
		}
		if _, err := store.StatusLabels("shop", status); !errors.Is(err, store.ErrTooLarge) {
			t.Fatalf("with its messages whole, got %v", err)
		}

		shortenMessages("shop", status)
		labels, err := store.StatusLabels("shop", status)
		if err != nil {
			t.Fatalf("%d services with names of %d characters: %v", len(names), nameLength, err)
		}
		config := swarm.Config{Spec: store.Labelled("status", labels)}
		if !reflect.DeepEqual(store.StatusOf(config).State, status) {
			t.Error("it does not read back as it was")
		}

		leases, _ := lease.Table{}.Claim("0123456789", names, nil)
		size := 0
		for key, value := range leases.Labels("shop") {
			size += len(key) + len(value) + 20
		}
		if size > store.MaxLabelBytes {
			t.Errorf("the Leases take %d bytes", size)
		}
	}
}

func TestMessagesAreShortenedNoMoreThanTheyMustBe(t *testing.T) {
	for services, want := range map[int]int{10: 1000, 800: 203} {
		n := noise{rand.New(rand.NewPCG(1, 2))}
		status := &v1alpha1.StackStatus{Services: map[string]*v1alpha1.ServiceStatus{"web": n.busiest(1000)}}
		for range services {
			status.Services[n.word(10)] = n.busiest(1000)
		}
		shortenMessages("shop", status)
		if web := status.Services["web"]; len(web.Change.Detail) != want || !strings.HasPrefix(web.Summary, "Promoting 1/2: ") {
			t.Errorf("with %d services, the detail has %d bytes, and the summary is %q", services, len(web.Change.Detail), web.Summary)
		}
		if shortenMessages("shop", status) {
			t.Errorf("with %d services, they were shortened a second time", services)
		}
	}
}
