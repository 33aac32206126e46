// Nothing here runs in parallel, so the race detector would only make it slow.

//go:build !race

package sim_test

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/stackop/stackop/test/sim"
)

var (
	from   = flag.Uint64("from", 0, "the first seed to run")
	seeds  = flag.Uint64("seeds", 300, "how many seeds to run")
	within = flag.Duration("within", 0, "start no seed after this long")
	traces = flag.String("traces", "", "write each seed's trace into this directory, to compare two versions of the code")
	replay = flag.Int64("seed", -1, "run this seed alone, and print its trace")
)

func TestMain(m *testing.M) {
	// A run keeps little and makes much garbage, so the default would spend a third of the time collecting.
	debug.SetGCPercent(1000)
	flag.Parse()
	if *replay >= 0 {
		if run(uint64(*replay), os.Stdout).Violation != nil {
			os.Exit(1)
		}
		return
	}
	m.Run()
}

func run(seed uint64, trace io.Writer) sim.Report {
	return sim.Run(sim.Options{Seed: seed, New: newController, Trace: trace})
}

func traceOf(seed uint64) string {
	var trace strings.Builder
	run(seed, &trace)
	return trace.String()
}

func runAndSave(t *testing.T, seed uint64) sim.Report {
	if *traces == "" {
		return run(seed, nil)
	}
	var trace bytes.Buffer
	report := run(seed, &trace)
	if err := os.WriteFile(filepath.Join(*traces, fmt.Sprint(seed, ".txt")), trace.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	return report
}

// tally sums up many runs.
type tally struct {
	runs                   int
	simulated              time.Duration
	faults, phases, broken map[string]int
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
	if report.Violation != nil {
		sum.broken[string(report.Violation.Rule)]++
	}
}

func (sum *tally) String() string {
	list := func(counts map[string]int) (text string) {
		for _, key := range slices.Sorted(maps.Keys(counts)) {
			text += fmt.Sprintf("\n%9d %s", counts[key], key)
		}
		return text
	}
	return fmt.Sprintf("%d seeds, %s simulated\nfaults:%s\nphases:%s\nbroken:%s",
		sum.runs, sum.simulated.Round(time.Minute), list(sum.faults), list(sum.phases), list(sum.broken))
}

func TestSeeds(t *testing.T) {
	sum := tally{faults: map[string]int{}, phases: map[string]int{}, broken: map[string]int{}}
	began := time.Now()
	for seed := *from; seed < *from+*seeds && (*within == 0 || time.Since(began) < *within); seed++ {
		report := runAndSave(t, seed)
		if sum.add(report); report.Violation != nil {
			if !t.Failed() {
				t.Logf("the trace of seed %d; `make sim ARGS='-v -seed %[1]d'` prints it again:\n%s", seed, traceOf(seed))
			}
			t.Errorf("seed %d: %v", seed, report.Violation)
		}
		if sum.runs%5000 == 0 {
			t.Logf("%d seeds in %s", sum.runs, time.Since(began).Round(time.Second))
		}
	}
	t.Log(&sum)
}

func TestASeedAlwaysGivesTheSameRun(t *testing.T) {
	for seed := uint64(0); seed < 20*sim.SeedsPerStory; seed += sim.SeedsPerStory {
		if diff := cmp.Diff(traceOf(seed), traceOf(seed)); diff != "" {
			t.Fatalf("two runs of seed %d differ:\n%s", seed, diff)
		}
	}
}
