//go:build !race

package sim_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stackop/stackop/test/sim"
)

// tally sums up many runs.
type tally struct {
	runs           int
	simulated      time.Duration
	faults, phases map[string]int
	// These count seeds.
	live, broken map[sim.Rule]int
	excused      map[sim.Excuse]int
}

func newTally() *tally {
	return &tally{
		faults: map[string]int{}, phases: map[string]int{},
		live: map[sim.Rule]int{}, broken: map[sim.Rule]int{}, excused: map[sim.Excuse]int{},
	}
}

func (sum *tally) add(report sim.Report) {
	sum.runs++
	sum.simulated += report.Simulated
	for fault, n := range report.Faults {
		sum.faults[fault] += n
	}
	for phase, n := range report.Phases {
		sum.phases[phase] += n
	}
	for rule := range report.Live {
		sum.live[rule]++
	}
	for excuse := range report.Excused {
		sum.excused[excuse]++
	}
	if report.Violation != nil {
		sum.broken[report.Violation.Rule]++
	}
}

func (sum *tally) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d seeds, %s simulated", sum.runs, sum.simulated.Round(time.Minute))
	list(&text, "faults", slices.Sorted(maps.Keys(sum.faults)), sum.faults)
	list(&text, "phases", slices.Sorted(maps.Keys(sum.phases)), sum.phases)
	list(&text, "seeds in which a rule was live", sim.Rules, sum.live)
	list(&text, "seeds in which an excuse was used", sim.Excuses, sum.excused)
	list(&text, "seeds that broke a rule", slices.Sorted(maps.Keys(sum.broken)), sum.broken)
	return text.String()
}

func list[K ~string](text *strings.Builder, title string, keys []K, counts map[K]int) {
	fmt.Fprintf(text, "\n%s:", title)
	for _, key := range keys {
		fmt.Fprintf(text, "\n%9d %s", counts[key], key)
	}
}
