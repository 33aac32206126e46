//go:build !race

package sim_test

import (
	"slices"
	"testing"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/test/sim"
)

// sabotage makes sound controllers misbehave, by wrapping the engine that each of them sees.
type sabotage struct {
	name   string
	breaks sim.Rule
	wrap   func(engine.Engine) engine.Engine
	// faults are those that it needs to do harm. No others are injected.
	faults []sim.Fault
}

var sabotages = []sabotage{
	{"no version check", sim.LostUpdate, withoutVersionCheck, []sim.Fault{sim.Conflict}},
	{"holds are forgotten", sim.HoldIgnored, forgetHolds, nil},
	{"leases are stored for nobody", sim.NoLease, withoutLeases, nil},
	{"services are owned by prefix", sim.OtherStack, ownByPrefix, nil},
	{"running canaries read as failed", sim.FalseFailure, failCanaries, nil},
	{"a lost node reads as failed tasks", sim.LostNodeFailure, blameTasksForNodes, []sim.Fault{sim.LostNode}},
	{"edits by hand are not seen", sim.HalfApplied, hideHandEdits, nil},
	{"every service reads as drifted", sim.NeedlessWrite, inventDrift, nil},
	{"a one-shot's update is sent twice", sim.Rerun, repeatOneShots, nil},
	{"a running one-shot reads as finished", sim.NeverRan, finishOneShotsEarly, nil},
	{"every canary is approved", sim.Unproven, approveCanaries, nil},
	{"no commit before promotion", sim.WrittenAfterEnd, withoutCommit, nil},
	{"a failed revision is taken up again", sim.WrittenAfterEnd, retryUnasked, nil},
	{"tasks of removed services are not seen", sim.CutShort, hideStoppingTasks, nil},
	{"a database is updated start-first", sim.Overlap, startDatabasesFirst, nil},
	{"a canary takes its stable service with it", sim.UnaskedRemoval, removeStableWithCanary, nil},
	{"manifests are read damaged", sim.WrongAnswer, damageManifests, nil},
	{"actions are not seen", sim.Stuck, hideActions, nil},
	{"each poll rewrites the Status", sim.IdleWrite, writeAtEachPoll(v1alpha1.StatusNamePrefix), nil},
	{"each poll rewrites the Leases", sim.KeepsWriting, writeAtEachPoll(v1alpha1.LeasesNamePrefix), nil},
	{"a stopped service's tasks read as gone", sim.EarlyTakeover, hideTasksOfStopped, nil},
	{"a canary is stopped with its stable service", sim.NeedlessStop, stopStableWithCanary, nil},
	{"networks are not removed", sim.LeftBehind, keepNetworks, nil},
	{"promotion does not wait for the proxy", sim.RouteConflict, skipProxyDelay, nil},
	{"canaries do not opt out of the proxy", sim.EarlyTraffic, exposeCanaries, nil},
	{"starting checks read as passing", sim.EarlyTraffic, passChecksEarly, nil},
	{"removal does not wait for the proxy", sim.DroppedRequests, skipProxyDelay, nil},
	{"a canary's weight is doubled", sim.OverWeight, doubleWeights, nil},
	{"a canary keeps its first weight", sim.SkippedStep, keepFirstWeight, nil},
	{"a failure does not wait for the proxy", sim.FailedInProxy, skipProxyDelayOnFailure, nil},
}

// These need web to be rolled out by BlueGreen, and to bake.
var strategySabotages = []sabotage{
	{"every switch is approved", sim.EarlySwitch, approveCanaries, nil},
	{"the soak does not wait for the proxy", sim.MixedColours, skipRouting, nil},
	{"a bake is over at once", sim.Unbaked, approveBakes, nil},
	{"green is stopped with the routes on", sim.DroppedRequests, skipProxyDelayOnFailure, nil},
}

// featureSabotage is one for a Source or a followed image. It may wrap anything that a replica has, and needs no fault.
type featureSabotage struct {
	name   string
	breaks sim.Rule
	change func(*sim.Replica)
}

func onEngine(wrap func(engine.Engine) engine.Engine) func(*sim.Replica) {
	return func(r *sim.Replica) { r.Engine = wrap(r.Engine) }
}

// search is a sabotage of either kind, with all that its runs need.
type search struct {
	featureSabotage
	with   sim.Features
	faults []sim.Fault
}

func searches() (all []search) {
	for _, s := range sabotages {
		all = append(all, search{featureSabotage{s.name, s.breaks, onEngine(s.wrap)}, sim.Features{}, s.faults})
	}
	for _, s := range strategySabotages {
		all = append(all, search{featureSabotage{s.name, s.breaks, onEngine(s.wrap)}, sim.Features{BlueGreen: true, Bake: true}, s.faults})
	}
	for _, s := range sourceSabotages {
		all = append(all, search{s, sim.Features{Source: true}, nil})
	}
	for _, s := range incidentSabotages {
		all = append(all, search{s, sim.Features{Incident: true}, nil})
	}
	for _, s := range followSabotages {
		all = append(all, search{s, sim.Features{Follow: true}, nil})
	}
	return all
}

func TestEveryRuleHasASabotage(t *testing.T) {
	for _, rule := range sim.Rules {
		if !slices.ContainsFunc(searches(), func(s search) bool { return s.breaks == rule }) {
			t.Errorf("no sabotage breaks the rule %q", rule)
		}
	}
}

// A rule that cannot fail proves nothing. For each sabotage, some seed that
// passes without it must break the sabotage's rule before it breaks any other.
func TestSabotageIsCaught(t *testing.T) {
	t.Parallel()
	// A few dozen are enough. The rest are a margin, as any change to the controllers leads the seeds elsewhere.
	const mostSeeds = 200
	for _, s := range searches() {
		t.Run(s.name, func(t *testing.T) {
			for try := range uint64(mostSeeds) {
				seed := try * sim.SeedsPerStory
				found := s.run(seed, s.change)
				if found != nil && found.Rule == s.breaks && s.run(seed, unchanged) == nil {
					t.Logf("try %d, seed %d: %v", try+1, seed, found)
					return
				}
			}
			t.Errorf("none of %d seeds broke the rule %q", mostSeeds, s.breaks)
		})
	}
}

func unchanged(*sim.Replica) {}

func (s search) run(seed uint64, change func(*sim.Replica)) *sim.Violation {
	options := sim.Options{Seed: seed, Token: token, With: &s.with, Faults: map[sim.Fault]bool{}}
	for _, fault := range s.faults {
		options.Faults[fault] = true
	}
	options.New = func(r sim.Replica) sim.Controller {
		change(&r)
		return newController(r)
	}
	return sim.Run(options).Violation
}
