// Nothing within a run is parallel, so the race detector would only make it slow.

//go:build !race

package sim_test

import (
	"bytes"
	"flag"
	"fmt"
	"io"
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

const defaultSeeds = 300

var (
	from   = flag.Uint64("from", 0, "the first seed to run")
	seeds  = flag.Uint64("seeds", defaultSeeds, "how many seeds to run")
	within = flag.Duration("within", 0, "start no seed after this long")
	traces = flag.String("traces", "", "write each seed's trace into this directory, to compare two versions of the code")
	replay = flag.Int64("seed", -1, "run this seed alone, and print its trace")
)

// onlyFaults is nil unless -faults is given.
var onlyFaults map[sim.Fault]bool

func parseFaults(list string) error {
	onlyFaults = map[sim.Fault]bool{}
	for name := range strings.SplitSeq(list, ",") {
		if !slices.Contains(sim.Faults, sim.Fault(name)) {
			return fmt.Errorf("there is no fault %q; use some of %q", name, sim.Faults)
		}
		onlyFaults[sim.Fault(name)] = true
	}
	return nil
}

// onlyWith is nil unless -with is given.
var onlyWith *sim.Features

func parseFeatures(list string) error {
	onlyWith = &sim.Features{}
	for name := range strings.SplitSeq(list, ",") {
		switch name {
		case "source":
			onlyWith.Source = true
		case "follow":
			onlyWith.Follow = true
		case "blue-green":
			onlyWith.BlueGreen = true
		case "bake":
			onlyWith.Bake = true
		case "incident":
			onlyWith.Incident = true
		case "none":
		default:
			return fmt.Errorf("there is no feature %q; use source, follow, blue-green, bake, incident or none", name)
		}
	}
	return nil
}

func TestMain(m *testing.M) {
	if err := makeKey(); err != nil {
		panic(err)
	}
	flag.Func("with", "give every seed these features, separated by commas: source, follow, blue-green, bake, incident or none", parseFeatures)
	flag.Func("faults", "allow these faults, separated by commas, in every seed, and no others", parseFaults)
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
	return sim.Run(options(seed, onlyWith, trace))
}

func options(seed uint64, with *sim.Features, trace io.Writer) sim.Options {
	return sim.Options{Seed: seed, New: newController, Token: token, With: with, Faults: onlyFaults, Trace: trace}
}

func traceOf(seed uint64, with *sim.Features) string {
	var trace strings.Builder
	sim.Run(options(seed, with, &trace))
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

func TestSeeds(t *testing.T) {
	t.Parallel()
	sum := newTally()
	began := time.Now()
	for seed := *from; seed < *from+*seeds && (*within == 0 || time.Since(began) < *within); seed++ {
		report := runAndSave(t, seed)
		sum.add(report)
		if report.Violation != nil {
			if !t.Failed() {
				t.Logf("the trace of seed %d; `make sim ARGS='-v -seed %[1]d'` prints it again:\n%s", seed, traceOf(seed, onlyWith))
			}
			t.Errorf("seed %d: %v", seed, report.Violation)
		}
		if sum.runs%5000 == 0 {
			t.Logf("%d seeds in %s", sum.runs, time.Since(began).Round(time.Second))
		}
	}
	t.Log(sum)
	// A shorter run, or one with fewer faults, may well miss a rule.
	if sum.runs >= defaultSeeds && onlyFaults == nil && onlyWith == nil {
		for _, rule := range sim.Rules {
			if sum.live[rule] == 0 {
				t.Errorf("the rule %q was live in none of %d seeds", rule, sum.runs)
			}
		}
	}
}

func TestASeedAlwaysGivesTheSameRun(t *testing.T) {
	t.Parallel()
	for seed := uint64(0); seed < 20*sim.SeedsPerStory; seed += sim.SeedsPerStory {
		if diff := cmp.Diff(traceOf(seed, onlyWith), traceOf(seed, onlyWith)); diff != "" {
			t.Fatalf("two runs of seed %d differ:\n%s", seed, diff)
		}
	}
}
