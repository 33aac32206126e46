package stack_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
)

// copiedLabels are those of a request that another swarm has answered. Each extra one is "name=value", without "stackop.".
func copiedLabels(kind v1alpha1.Kind, index string, extra ...string) map[string]string {
	labels := store.Stamp(map[string]string{v1alpha1.LabelIndex: index}, kind, stack)
	for _, label := range extra {
		name, value, _ := strings.Cut(label, "=")
		labels["stackop."+name] = value
	}
	return labels
}

func migratedFile(job, web string) []byte {
	return []byte(strings.NewReplacer("\t", "", "$1", job, "$2", web).Replace(migrated))
}

func (w *world) awaitInForce(revision int) {
	w.t.Helper()
	w.until(fmt.Sprint("revision ", revision, " in force"), func() bool { return w.status().StableRevision == revision })
}

func TestCopiedManifestIsAnOrdinaryRevision(t *testing.T) {
	for _, index := range []string{"900000", "1", "none"} {
		for _, phase := range []string{"", "Ready", "Canary", "Failed", "Invalid", "Superseded"} {
			for _, first := range []bool{true, false} {
				t.Run(fmt.Sprint(index, phase, " first=", first), func(t *testing.T) {
					w, number, record := newWorld(t), 1, index
					if !first {
						number, record = 2, w.deploy(migrated, "job:1", "1").label(v1alpha1.LabelRecord)
					}
					copied := w.create(migratedFile("job:2", "2"), copiedLabels(v1alpha1.KindStack, index,
						"phase="+phase, "revision=7", "was-ready=true", "record="+record, "restores="+record))
					w.awaitInForce(number)
					w.pass(time.Second)
					w.runs("web", 1, "app:2")
					copied.await(v1alpha1.PhaseReady, "changed migrate, web")
					if restores := copied.label(v1alpha1.LabelRestores); restores != "" {
						t.Errorf("it still restores %s", restores)
					}

					w.Writes()
					w.removeAll(v1alpha1.KindStatus, v1alpha1.KindRecord)
					w.apply(string(migratedFile("job:2", "3")))
					w.wrote("update web")
				})
			}
		}
	}
}

func TestCopiedActionDoesNothing(t *testing.T) {
	for _, index := range []string{"900000", "1"} {
		for _, phase := range []string{"Done", "Deleting", "Rejected"} {
			t.Run(index+phase, func(t *testing.T) {
				w := newWorld(t)
				w.deploy(oneService, "1")
				deletion := manifest.EncodeAction(v1alpha1.ActionSpec{Stack: stack, Verb: v1alpha1.VerbDelete})
				w.removeAll(v1alpha1.KindStatus)
				copied := w.create(deletion, copiedLabels(v1alpha1.KindAction, index, "phase="+phase))
				w.pass(time.Minute)
				w.wrote()
				copied.await(v1alpha1.PhaseRejected, "copy")

				w.deploy(oneService, "2")
				w.do(v1alpha1.VerbHold)
			})
		}
	}
}

func (w *world) storeStatus(status v1alpha1.StackStatus) {
	labels, err := store.StatusLabels(stack, &status)
	w.must(err)
	_, err = w.CreateConfig(w.t.Context(), store.Labelled(store.StatusName(stack), labels))
	w.must(err)
}

func TestCopiedStatusIsRebuilt(t *testing.T) {
	for _, index := range []uint64{900000, 1} {
		for _, deleting := range []bool{true, false} {
			t.Run(fmt.Sprint(index, " deleting=", deleting), func(t *testing.T) {
				w := newWorld(t)
				w.deploy(migrated, "job:1", "1")
				w.deploy(migrated, "job:2", "1")
				copied := w.status()
				for i := range copied.Revisions {
					copied.Revisions[i].ID = fmt.Sprint("elsewhere", i)
				}
				copied.Held = []string{"web"}
				copied.Marks = v1alpha1.Marks{FirstIndex: index, TargetIndex: index, ActionIndex: index, Revision: 40}
				if deleting {
					copied.Held, copied.Deletion = nil, &v1alpha1.DeletionStatus{Index: index}
				}
				w.removeAll(v1alpha1.KindStatus)
				w.storeStatus(copied)
				w.pass(time.Minute)
				w.wrote()
				w.awaitPhase(v1alpha1.PhaseReady, "revision 2")

				w.deploy(migrated, "job:2", "2")
				w.do(v1alpha1.VerbHold)
			})
		}
	}
}

func TestCopiedRecordDoesNotStandForARevision(t *testing.T) {
	for name, ofTheRelease := range map[string]bool{"of this version": false, "of the first release": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deploy(oneService, "1")
			copied := w.configs(v1alpha1.KindRecord)[0].Spec
			w.deploy(oneService, "2")
			w.stop()
			revision := w.store(oneService, "3")
			stored, err := w.Config(t.Context(), revision.id)
			w.must(err)
			key := store.RevisionKey(stored.Version.Index)
			if ofTheRelease {
				copied.Labels = store.Stamp(nil, v1alpha1.KindRecord, stack)
			}
			copied.Name, copied.Labels[v1alpha1.LabelRecord] = store.RecordName(stack, key), string(key)
			_, err = w.CreateConfig(t.Context(), copied)
			w.must(err)

			w.restart()
			revision.await(v1alpha1.PhaseReady)
			w.runs("web", 2, "app:3")
		})
	}
}

func TestCopiedLeasesAndHeartbeatHoldUpNoNewStack(t *testing.T) {
	w := newWorld(t)
	w.stop()
	for _, copied := range []swarm.ConfigSpec{
		store.Labelled(v1alpha1.ControllerNamePrefix+"elsewhere", store.Stamp(nil, v1alpha1.KindController, "")),
		store.Labelled(store.LeasesName(stack), store.Stamp(map[string]string{
			v1alpha1.LabelLeasePrefix + "web": "person epoch 9", v1alpha1.LabelLeasePrefix + "db": "elsewhere epoch 8",
		}, v1alpha1.KindLeases, stack)),
	} {
		_, err := w.CreateConfig(t.Context(), copied)
		w.must(err)
	}
	revision := w.store(oneService, "1")
	w.restart()
	revision.await(v1alpha1.PhaseReady)
}

// restore creates configs in a random order, as far as their names are free.
func (w *world) restore(seed uint64, configs []swarm.Config) {
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(configs), func(i, j int) { configs[i], configs[j] = configs[j], configs[i] })
	for _, config := range configs {
		_, _ = w.CreateConfig(w.t.Context(), config.Spec)
		w.pass(200 * time.Millisecond)
	}
}

func TestBackupIsRestoredInAnyOrder(t *testing.T) {
	for _, name := range slices.Sorted(maps.Keys(pasts)) {
		for seed := range uint64(4) {
			t.Run(fmt.Sprint(name, seed), func(t *testing.T) {
				w := newWorld(t)
				variables, end := pasts[name](w)
				w.pass(time.Second)
				w.moveTags()
				w.stop()
				backup := w.lose(0, everyKind...)
				w.Writes()

				if running := seed%2 == 0; running {
					w.restart()
				}
				w.restore(seed, backup)
				w.restart()
				w.pass(2 * time.Minute)
				w.wrote()

				w.submit(wholeShop, variables...).ends(end)
				w.wrote()
			})
		}
	}
}

func TestBackupOnANewSwarmDeploysWhatWasInForce(t *testing.T) {
	const file = `
	services:
	  migrate: {image: "job:${JOB}", deploy: {restart_policy: {condition: none}}}
	  web: {image: "app:${WEB}", configs: [site], depends_on: [migrate]}
	configs: {site: {file: ./site}}`
	old := newWorld(t)
	old.apply(file, "JOB=1", "WEB=1", "SITE=1")
	old.apply(file, "JOB=2", "WEB=2", "SITE=2")
	old.submit(file, "JOB=3", "WEB=crash", "SITE=3").ends(client.Failed)
	old.pass(time.Second)
	backup, err := old.Configs(t.Context(), engine.Filter{})
	old.must(err)

	for seed := range uint64(16) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := newWorld(t)
			w.pass(time.Duration(seed/2) * 5 * time.Minute) // Its Raft log is shorter than the old one, or longer.
			w.restore(seed, slices.Clone(backup))
			w.pass(5 * time.Minute)
			w.awaitPhase(v1alpha1.PhaseReady)
			w.runs("web", 1, "app:2")
			w.wrote("create migrate", "create web")

			w.removeAll(v1alpha1.KindStatus)
			w.apply(file, "JOB=2", "WEB=3", "SITE=2")
			w.wrote("update web")
		})
	}
}

// The first release believed a copy's index, and put it in the Status and in the name of the Record.
func TestStackThatTheReleaseWedgedTakesRevisionsAgain(t *testing.T) {
	for name, removed := range map[string]bool{"with its copy": false, "without its copy": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deploy(migrated, "job:1", "1")
			copied := w.deploy(migrated, "job:2", "2")
			w.stop()
			w.wedge(copied)
			if removed {
				copied.remove()
			}
			w.moveTags()

			w.restart()
			w.pass(time.Minute)
			w.wrote()
			if !removed {
				w.awaitPhase(v1alpha1.PhaseReady, "revision 2")
			}
			w.apply(string(migratedFile("job:2", "3")))
			w.wrote("update web")
			w.do(v1alpha1.VerbRollback)
			w.awaitInForce(4)
			w.wrote("update web")
		})
	}
}

func TestMarksThatTheReleaseTookFromACopiedStatusHoldNothingUp(t *testing.T) {
	w := newWorld(t)
	w.deploy(oneService, "1")
	w.stop()
	status := w.status()
	status.Marks = v1alpha1.Marks{FirstIndex: 900000, TargetIndex: 900001, ActionIndex: 900002, Revision: 40}
	labels, err := store.StatusLabels(stack, &status)
	w.must(err)
	w.must(w.LabelConfig(t.Context(), w.configs(v1alpha1.KindStatus)[0], labels))

	w.restart()
	w.deploy(oneService, "2")
	w.do(v1alpha1.VerbHold)
}

// wedge rewrites the stack as the first release left it, had a revision come with the index 900000.
func (w *world) wedge(revision object) {
	ctx, index := w.t.Context(), revision.label(v1alpha1.LabelIndex)
	replacer := strings.NewReplacer(`"`+index+`"`, `"900000"`, `ndex":`+index+`,`, `ndex":900000,`)
	for _, config := range slices.Concat(w.configs(v1alpha1.KindStack), w.configs(v1alpha1.KindStatus), w.configs(v1alpha1.KindRecord)) {
		labels := maps.Clone(config.Spec.Labels)
		for _, key := range []string{v1alpha1.LabelIndex, v1alpha1.LabelRecord} {
			if labels[key] == index {
				labels[key] = "900000"
			}
		}
		if state, isStatus := labels[v1alpha1.LabelState]; isStatus {
			labels[v1alpha1.LabelState] = replacer.Replace(state)
		}
		if config.Spec.Name != store.RecordName(stack, v1alpha1.RecordKey(index)) {
			w.must(w.LabelConfig(ctx, config, labels))
			continue
		}
		w.must(w.RemoveConfig(ctx, config.ID))
		config.Spec.Name = store.RecordName(stack, "900000")
		config.Spec.Labels = store.Stamp(map[string]string{v1alpha1.LabelRecord: "900000"}, v1alpha1.KindRecord, stack)
		_, err := w.CreateConfig(ctx, config.Spec)
		w.must(err)
	}
	if marks := w.status().Marks; marks.TargetIndex != 900000 {
		w.t.Fatalf("the marks are %+v", marks)
	}
}
