//go:build !race

package sim_test

import (
	"testing"

	"github.com/stackop/stackop/test/sim"
)

// These seeds each found a bug, with no Source and no followed image. A run follows the controllers' calls,
// so later changes can lead a seed elsewhere; the controllers' own tests pin the bugs that a scenario can state.
var regressions = map[uint64]string{
	19:     "a delete during a promotion never ended",
	56:     "drift correction started a second database while the first was draining",
	218:    "a deadline ran while the controller was frozen",
	227:    "a service whose create landed late outlived its stack",
	341:    "a rebuilt Status forgot a failed migration",
	965:    "a controller that woke after a delete created the stack again",
	1245:   "a rollback's revision that landed late brought a deleted stack back",
	1421:   "tasks read before a freeze were judged by the time after it",
	1480:   "another tool's label was removed after a Record was lost",
	1607:   "a config that was created just after a delete was asked for outlived it",
	1616:   "a revision that came just after a write ran the same one-shot again",
	1648:   "a verdict was dropped by a controller that had yet to see its action",
	1905:   "a committed write was given up after a few timeouts",
	3607:   "a retried update started a second database beside one that was starting",
	4680:   "two deletes in a row left the network, and so let a late create through",
	6708:   "a delete lost its order with its Status",
	7458:   "a manifest whose event was lost survived a delete",
	9153:   "a committed create was repeated beside the task of its first, removed service",
	10270:  "a service that someone had removed was left on a failed revision",
	11418:  "a rebuilt Status did not miss a service that someone had removed",
	17600:  "a controller that woke after a delete went on to create a network",
	18166:  "a correction of drift that lost a node left the old task running",
	100165: "a lost node paused a putting back, and the aborted version went on serving",
	100186: "another tool's write hid an update, and the next started a second database",
	106734: "a controller that woke after a delete went on to create a config",
	113718: "a manifest that had not been seen yet was taken for removed",
	131374: "a controller that woke after a delete created a service from the manifest that it remembered",
	134753: "a Record built while the registry was down dropped the digest of the revision before it",
	4549:   "a cron run that started right after its service was created failed the revision",
	109048: "a committed write was repeated after its Record was rebuilt with no digest",
	106334: "a rebuilt Status forgot that a canary which had been removed was in the proxy",
	142:    "a canary whose stack had lost every config was removed with no lease",
	885:    "a paused update left two tasks in one slot for good",
	2542:   "a baseline made from the live spec made an unchanged service look changed",
	2714:   "a revision that came in mid-rollout renamed an adopted config, and restarted its service",
	3095:   "a write that was tried again gave its lease away first",
	3779:   "a committed stop was dropped with its Record, and landed later",
	11529:  "a delete with no manifest left removed the database first",
	13895:  "a delete removed an action that had no answer yet",
	14027:  "a task that waited for a drained node's to exit missed the deadline",
	15128:  "an update of a crashing service waited for a spare task that had no room",
	15766:  "a removal whose Status was lost landed late, and failed the next revision",
	19401:  "a late write put a canary into the proxy just before its removal",
	11087:  "a stopped service was put back to a baseline that had since been replaced",
	9359:   "a failed migration was forgotten with every config, and the next revision went past it",
	17914:  "Swarm's updater waited for a deleted task of a lost node until the deadline",
	18537:  "an unanswered removal landed on a service that a later revision had taken up",
	172:    "a manifest just ahead of a delete kept a config back from it",
}

// These had both.
var featureRegressions = map[uint64]string{
	117:   "failed polls put off a fetch for five minutes",
	236:   "a canary whose stack had lost every config was never looked at again",
	583:   "a service that was removed with its adopted baseline was not created",
	10008: "a followed image ran an old migration again, after a manifest was removed",
	10047: "a late copy of an aborted image's revision was taken",
	10137: "a slow commit status replaced a later one, sent under a new config",
	10342: "a service was put back to what it ran already",
	10543: "a pass that outlived its Source submitted an old commit",
}

// These had blue-green and a bake.
var strategyRegressions = map[uint64]string{
	1592: "a task that crashed in its bake did not count, as someone had just edited the service",
	2205: "a check that was killed failed a green that had the traffic",
	2983: "an adopted service that had not been written was written to put it back",
	3101: "a refused create was taken for a refusal to stop the service that an earlier copy had made",
	4853: "a service that had lost every config and been edited was put back without its routes",
	4919: "a revision that only scaled a service, just after its promotion, skipped its bake",
}

// These had a followed image too.
var mixedRegressions = map[uint64]string{
	3398: "a followed image's revision that landed during a delete kept a config back from it",
}

// These had someone on call, and the other features that their seeds draw.
var incidentRegressions = map[uint64]string{
	2316:     "a person's count was lost to the first revision that gave the service one",
	3588:     "an adopted service's bake was skipped after the Status was lost",
	3787:     "a revision took over a hurried one's version, and skipped its bake",
	12023845: "an update that a hold had left unwatched hung with a spare task",
	13031270: "a lower count that had been taken back landed late, and raised a canary's share",
	13036337: "a stopped database's start lost its Record, and landed beside the taker",
	13037416: "a delete removed a config that the next revision needed, and the branch had moved on",
	13038210: "a scaling that was read late was given to a service newer than it",
	14008356: "an adopted cron job was forgotten with the Status, after the manifest in force had gone",
	14017764: "a release of one service freed another, which had been removed from an orphaned stack",
	14020615: "an image was called unpullable, and offered again, when another could not be pulled",
	14021980: "a taker waited for a stopped service, which was being watched as newly created",
	14033973: "a green whose tasks had crashed was removed early, after the Status was lost",
	14129849: "a delete that had lost its Status removed a database while a canary drained",
	16028055: "a controller that woke with a deleted stack in its cache created the network again",
	16034141: "a scaling that was read late outlasted a newer revision's count",
	16058680: "a followed image ran a migration that a rollback had left, after the Status was lost",
	16071790: "a followed image ran such a migration after a removed revision",
	16074540: "a revision went on, and ran its migration again, after its delete was lost",
	16082657: "a taker gave up on a giver that was waiting for a removed service's task",
	16058679: "a count that came with a new baseline made a revision write a service that it did not change",
	19015792: "a rebuilt Status gave a trial the ID of a check that was left, and waited for ever for that to go",
	19025839: "the content that an adopted config stood for was collected, and a rebuilt Record then needed it",
	19026500: "a retry removed a stopped canary that still drained, before the proxy had dropped it",
	19029247: "a migration whose create landed late was not waited for, and failed",
	19035947: "releasing one service freed a removed one, as the target had no Record to name it",
	19032457: "a Status that was never updated lost its manifest, and with it what it had adopted",
	13039668: "a delete forgot a failed image's turn, and was then cut short",
	19043959: "a delete forgot a failed image's turn, and was then cut short",
	19064278: "a delete forgot a failed image's turn, and was then cut short",
	20002235: "a controller that woke in a delete went on to remove a network that was in use again",
	22000017: "a rebuilt Status failed a retry for a pause from before it",
	22009592: "a Sync was rejected by a replica that had missed its Source, and carried out by another",
}

// These had no other feature.
var onCallRegressions = map[uint64]string{
	4718:  "a count was lost to an older revision, which had never begun and was retried",
	11173: "a count was lost to an older revision, which was retried in the same pass",
	11751: "a slow database that had no task yet was updated without being stopped",
	11783: "a scaled service that someone removed came back with one replica",
	12568: "a task that was killed before every config was lost failed the next revision",
	13196: "a taker waited for ever for a service that had been dropped in mid-update",
	16332: "a delete overlooked a service whose create had lost its Record",
	18459: "a count was lost with the Record of the service's baseline",
}

func TestRegressions(t *testing.T) {
	t.Parallel()
	for with, seeds := range map[*sim.Features]map[uint64]string{
		{}: regressions, {Source: true, Follow: true}: featureRegressions, nil: incidentRegressions,
		{Incident: true}:              onCallRegressions,
		{BlueGreen: true, Bake: true}: strategyRegressions, {BlueGreen: true, Bake: true, Follow: true}: mixedRegressions,
	} {
		for seed, bug := range seeds {
			if found := sim.Run(options(seed, with, nil)).Violation; found != nil {
				t.Errorf("seed %d, in which %s: %v\n%s", seed, bug, found, traceOf(seed, with))
			}
		}
	}
}
