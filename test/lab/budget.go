package lab

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/docker/docker/api/types/events"
)

// A stack's budget of writes. Swarm's events do not say who wrote, so the test's own writes count, and so do those
// of Swarm's allocator and updater.
const (
	// baseWrites is for the stack's own configs and networks, and for the clock of a rollout that waits.
	baseWrites = 24
	// requestWrites is for each revision and each action: its config, its labels, its Record, and the Status.
	requestWrites = 8
	// serviceWrites is for each service, canary and check that is written to between one
	// request and the next: that write, Swarm's own, and the Status as its tasks come up.
	serviceWrites = 8
)

var budgetsEnforced bool

// EnforceWriteBudgets makes every test fail whose stack, by the end of the test, has been written to more than its
// requests and services account for. With -v each prints its count. Call it from TestMain.
func EnforceWriteBudgets() { budgetsEnforced = true }

type allowances struct {
	mu      sync.Mutex
	writes  int
	reasons []string
}

// AllowWrites adds n to the stack's budget of writes. The reason says who makes them, and why they must be.
func (s *Stack) AllowWrites(n int, reason string) {
	s.t.Helper()
	if strings.TrimSpace(reason) == "" {
		s.t.Fatal("a larger budget of writes needs a reason")
	}
	s.extraWrites.mu.Lock()
	defer s.extraWrites.mu.Unlock()
	s.extraWrites.writes += n
	s.extraWrites.reasons = append(s.extraWrites.reasons, fmt.Sprintf("%d because %s", n, reason))
}

func (s *Stack) checkWrites(writes []write) {
	s.extraWrites.mu.Lock()
	defer s.extraWrites.mu.Unlock()
	requests, services := countWork(s.Name, writes)
	budget := baseWrites + requests*requestWrites + services*serviceWrites + s.extraWrites.writes
	parts := append([]string{
		fmt.Sprint(baseWrites), fmt.Sprintf("%d for each of %d requests", requestWrites, requests),
		fmt.Sprintf("%d for each of %d changes to a service", serviceWrites, services),
	}, s.extraWrites.reasons...)
	count := fmt.Sprintf("%s: %d writes, of a budget of %d (%s)", s.Name, len(writes), budget, strings.Join(parts, ", "))
	if len(writes) > budget {
		s.t.Errorf("%s; most are to %s", count, busiest(writes))
	} else {
		s.t.Log(count)
	}
}

// countWork counts the requests, and for each the services that were written to before the next.
func countWork(stack string, writes []write) (requests, services int) {
	written := map[string]bool{}
	for _, w := range writes {
		isRequest := w.kind == events.ConfigEventType && w.action == events.ActionCreate &&
			(strings.HasPrefix(w.name, stack+"-") || strings.HasPrefix(w.name, stack+"."))
		switch {
		case isRequest:
			requests++
			clear(written)
		case w.kind == events.ServiceEventType && !written[w.name]:
			services++
			written[w.name] = true
		}
	}
	return requests, services
}

func busiest(writes []write) string {
	counts := map[string]int{}
	for _, w := range writes {
		counts[w.name]++
	}
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
	var parts []string
	for _, name := range names[:min(len(names), 4)] {
		parts = append(parts, fmt.Sprintf("%s (%d)", name, counts[name]))
	}
	return strings.Join(parts, ", ")
}
