package view

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/docker/docker/api/types/swarm"
	"github.com/google/go-cmp/cmp"
	"github.com/muesli/termenv"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/report/doctor"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func printed(do func(*Printer)) string {
	var out bytes.Buffer
	do(NewPrinter(&out))
	return out.String()
}

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if diff := cmp.Diff(strings.TrimPrefix(want, "\n"), got); diff != "" {
		t.Errorf("(-want +got)\n%s\n%s", diff, got)
	}
}

// rollout is a stack 10 s into the soak of its second wave, as a controller stored it at now.
func rollout() *v1alpha1.StackStatus {
	return &v1alpha1.StackStatus{
		Phase: v1alpha1.PhaseCanary, Revision: 3, StableRevision: 2,
		Rollout: &v1alpha1.RolloutStatus{Revision: 3, Wave: 2, Waves: 2},
		Clock:   v1alpha1.Clock{Keeper: "a", At: metav1.NewMicroTime(now), Reading: 11_000},
		Services: map[string]*v1alpha1.ServiceStatus{
			"db":      {Summary: "Ready 1/1"},
			"migrate": {Summary: "Complete 1/1", Change: &v1alpha1.Change{Kind: v1alpha1.ChangeRun, Wave: 1, Stage: v1alpha1.StageDone}},
			"web": {Summary: "Canary 2/2: soaking", Change: &v1alpha1.Change{
				Kind: v1alpha1.ChangeUpdate, Strategy: v1alpha1.StrategyCanary, Wave: 2, Stage: v1alpha1.StageTrial,
				Trial: &v1alpha1.Trial{
					Soaking: 1_000, SoakMillis: 60_000, Weight: 10,
					Checks: []v1alpha1.CheckStatus{{Name: "http :8080/", State: v1alpha1.ResultPassed}},
				},
			}},
		},
	}
}

var webTasks = map[string]*report.Live{"web": {Image: "shop:2", Running: 2, Desired: 2, Tasks: []report.Task{
	{Image: "shop:2", Node: "n1", State: swarm.TaskStateRunning},
	{Image: "shop:2", Node: "n2", State: swarm.TaskStateRunning},
	{Canary: true, Image: "shop:3", Node: "n3", State: swarm.TaskStateRunning},
}}}

func TestStatusTree(t *testing.T) {
	wantText(t, printed(func(p *Printer) { p.Status(report.StatusOf("shop", rollout(), webTasks, now.Add(5*time.Second))) }), `
shop  Canary  revision 3, 2 in force, wave 2 of 2
├── wave 1
│   └── ✓ migrate  Complete 1/1
├── wave 2
│   └── ● web      Canary 2/2  soaking
│       ├── stable   2 running  shop:2  on n1, n2
│       ├── canary   1 running  shop:3  on n3
│       ├── soak     █████░░░░░░░░░░░░░░░  15s of 1m0s
│       ├── traffic  ██░░░░░░░░░░░░░░░░░░  weight set to 10%
│       └── check    Passed  http :8080/
└── ✓ db       Ready 1/1
`)
}

func TestASkewedClockKeepsTheSoakInRange(t *testing.T) {
	for skew, want := range map[time.Duration]int{-time.Hour: 10, time.Hour: 60} {
		if got := report.StatusOf("shop", rollout(), nil, now.Add(skew)).Services[2].Change.Canary.SoakedSeconds; got != want {
			t.Errorf("skew %s: soaked %d s, want %d", skew, got, want)
		}
	}
}

func TestAPipeGetsOneLineForEachChange(t *testing.T) {
	wantText(t, printed(func(p *Printer) {
		progress, state := p.Progress(), rollout()
		progress.Update(report.StatusOf("shop", state, nil, now))
		progress.Update(report.StatusOf("shop", state, nil, now.Add(20*time.Second)))
		state.Services["db"] = &v1alpha1.ServiceStatus{Summary: "Removing", Removal: &v1alpha1.Removal{}}
		progress.Update(report.StatusOf("shop", state, nil, now))
		delete(state.Services, "db")
		state.Phase, state.Rollout, state.Services["web"] = v1alpha1.PhaseReady, nil, &v1alpha1.ServiceStatus{Summary: "Ready 2/2"}
		progress.Update(report.StatusOf("shop", state, nil, now))
	}), `
shop: revision 3 Canary, wave 2 of 2
shop_migrate: Complete 1/1
shop_web: Canary 2/2: soaking
shop_web: check http :8080/: Passed
shop_db: Removing
shop_db: Removed
shop_web: Ready 2/2
shop: revision 3 Ready
`)
}

func TestAFrameFitsAnyTerminal(t *testing.T) {
	p := NewPrinter(new(bytes.Buffer))
	p.renderer.SetColorProfile(termenv.ANSI)
	rapid.Check(t, func(t *rapid.T) {
		width, height, state := rapid.IntRange(2, 120).Draw(t, "width"), rapid.IntRange(3, 50).Draw(t, "height"), rollout()
		state.Message = "日本語 is two columns to a character, and this line is long enough to be cut"
		for i := range rapid.IntRange(0, 60).Draw(t, "services") {
			state.Services[fmt.Sprint("a", i)] = &v1alpha1.ServiceStatus{Summary: "Ready 1/1"}
		}
		frame := p.frameOf(report.StatusOf("shop", state, webTasks, now), width, height)
		if rows := rowsOf(frame, width); rows != len(frame) || rows >= height {
			t.Fatalf("%d lines take %d rows", len(frame), rows)
		}
		if width >= 40 && height >= 15 && !strings.Contains(strings.Join(frame, ""), "soak") {
			t.Fatalf("services at rest pushed the canary off the screen:\n%s", strings.Join(frame, "\n"))
		}
	})
}

func TestATerminalIsRedrawnInPlace(t *testing.T) {
	var out bytes.Buffer
	p := NewPrinter(&out)
	p.size = func() (int, int) { return 80, 24 }
	progress := p.Progress()
	progress.Update(report.StatusOf("shop", rollout(), nil, now))
	rows := strings.Count(out.String(), "\n")
	out.Reset()
	if progress.Update(report.StatusOf("shop", rollout(), nil, now)); out.Len() > 0 {
		t.Errorf("an equal frame was drawn again: %q", &out)
	}
	if progress.Update(report.StatusOf("shop", rollout(), nil, now.Add(time.Second))); !strings.HasPrefix(out.String(), "\r"+ansi.CursorUp(rows)) {
		t.Errorf("want %d rows up, got %q", rows, &out)
	}
}

func TestOthersTextIsNeverObeyed(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"\x1b[2J", "\x1b]0;title\a", "\x1b", "\r", "\b", "\u009b", "\x9b", "\u202e", "\x7f", "\n", "text", "é"})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 1, 6).Draw(t, "text"), "")
		state := rollout()
		state.Message, state.Warnings = text, []string{text}
		web := state.Services["web"]
		web.Summary, web.Change.Detail, web.Change.Reason, web.Change.Trial.LastFailure = text, text+"!", text, text
		web.Change.Trial.Checks = []v1alpha1.CheckStatus{{Name: text, Message: text, State: v1alpha1.Result(text)}}
		state.Services[text] = &v1alpha1.ServiceStatus{Unhealthy: &v1alpha1.Unhealthy{Message: text}, Drift: &v1alpha1.Drift{Fields: []string{text}}}
		status := report.StatusOf(text, state, map[string]*report.Live{
			"web": {Tasks: []report.Task{{Image: text, Node: text, Error: text}}}, "db": {Image: text},
		}, now)

		document := printed(func(p *Printer) { _ = p.JSON(status) })
		var back report.Status
		if err := json.Unmarshal([]byte(document), &back); err != nil || back.Message != string([]rune(text)) {
			t.Fatalf("JSON gave back %q, %v", back.Message, err)
		}
		all := document + printed(func(p *Printer) {
			p.Status(status)
			p.Progress().Update(status)
			p.List([]report.Summary{{Stack: text, Phase: v1alpha1.Phase(text), Message: text}}, now)
			revision := report.Revision{
				Config: text, Phase: v1alpha1.PhaseFailed, Message: text, Changes: []spec.Change{{Service: text, Kind: spec.ServiceAdded}},
				Provenance: store.Provenance{Source: text, Commit: text, Author: text, Note: text},
				Actions: []v1alpha1.ActionRecord{{
					ActionSpec: v1alpha1.ActionSpec{Verb: v1alpha1.Verb(text), Service: text}, Author: text, Note: text, Phase: v1alpha1.Phase(text),
				}},
			}
			p.History([]report.Revision{revision})
			p.Shown(report.Shown{Stack: text, Revision: revision, Images: map[string]string{text: text}, Manifest: text})
			p.Shown(report.Shown{Revision: revision})
			p.Diff(report.Diff{Stack: text})
			p.Diff(report.Diff{
				Stack: text, Services: []report.ServiceDiff{{Service: text, Differences: []spec.Difference{{Field: text, From: text, To: text}}}},
				ConfigChanges: []report.ConfigChange{{From: text, To: text, Services: []string{text}, Lines: []string{text, "+" + text}, Note: text}},
			})
			line := report.LogLine{Service: text, Role: report.LogRole(text), Task: text, Node: text, Text: text}
			p.LogLines(true)(line)
			_ = p.JSONLine(line)
			p.Plan(report.Plan{Stack: text, Kept: []string{text}, Changes: []report.PlannedChange{{
				Service: text, Strategy: "Canary", Reason: text, Notes: []string{text}, Differences: []spec.Difference{{Field: text, From: text, To: text}},
			}}})
			p.FinalMessage(FinalMessage{Headline: text, Detail: text, Logs: []report.Logs{{Service: text, Lines: []string{text}}}})
			p.Findings([]doctor.Finding{{Message: text, Fix: text}})
			p.Versions(report.Versions{Controllers: []report.Controller{{Node: text, Version: text}}})
			p.Error(text)
		})
		if strings.ContainsFunc(all, func(r rune) bool { return r != '\n' && isControl(r) }) || all != strings.ToValidUTF8(all, "") {
			t.Fatalf("printed %q", all)
		}
	})
}

func TestPlan(t *testing.T) {
	preview := report.Plan{
		Stack: "shop", Unchanged: []string{"db"}, Pruned: []string{"old"},
		Changes: []report.PlannedChange{
			{Service: "migrate", Kind: v1alpha1.ChangeRun, Wave: 1, Runs: true},
			{
				Service: "web", Kind: v1alpha1.ChangeUpdate, Wave: 2, Restarts: true, Strategy: v1alpha1.StrategyRolling, Reason: "it has a volume",
				Differences: []spec.Difference{
					{Field: "image", From: "shop:2", To: "shop:3@sha256:" + strings.Repeat("a", 64)},
					{Field: "environment.TOKEN", To: "hunter2", Sensitive: true},
				},
			},
		},
	}
	wantText(t, printed(func(p *Printer) { p.Plan(report.Concealed(preview)) }), `
Wave 1
> migrate: run this one-shot, which must succeed first

Wave 2
~ web: update; its tasks restart
    strategy: Rolling (it has a volume)
    image: shop:2 -> shop:3@sha256:aaaaaaaaaaaa
    environment.TOKEN: (none) -> (hidden)

- old: remove, once the revision is Ready

Plan for shop: 2 to change, 1 to remove, 1 unchanged. Tasks restart in 1 service. 1 one-shot will run.
`)
	if preview.Changes[1].Differences[1].To != "hunter2" {
		t.Error("Concealed changed its argument")
	}
}

func TestHistoryCountsFromTheRevisionInForce(t *testing.T) {
	service := func(name, image string, env ...string) spec.Service {
		return spec.Service{Name: name, Spec: swarm.ServiceSpec{
			Annotations:  swarm.Annotations{Labels: map[string]string{v1alpha1.LabelImage: image}},
			TaskTemplate: swarm.TaskSpec{ContainerSpec: &swarm.ContainerSpec{Image: image, Env: env}},
		}}
	}
	record := func(services ...spec.Service) store.Record {
		return store.Record{Stack: &spec.Stack{Services: services}}
	}
	state := &v1alpha1.StackStatus{StableRevision: 3, Revisions: []v1alpha1.RevisionStatus{
		{Number: 1, Record: "1", Phase: v1alpha1.PhaseSuperseded, WasReady: true},
		{Number: 2, Record: "2", Phase: v1alpha1.PhaseFailed, Message: "web crashed"},
		{Number: 3, Record: "3", Phase: v1alpha1.PhaseReady, WasReady: true},
	}}
	snap := &snapshot.Stack{Status: &store.Status{State: state}, Records: map[v1alpha1.RecordKey]store.Record{
		"1": record(service("db", "db:1"), service("web", "app:1")),
		"2": record(service("db", "db:1"), service("web", "app:2")),
		"3": record(service("web", "app:1", "TOKEN=hunter2")),
	}}
	wantText(t, printed(func(p *Printer) { p.History(report.HistoryOf(snap, false)) }), `
REVISION   CREATED   RESULT                  CHANGES
1          -         Superseded, was Ready   added db, web
2          -         Failed                  changed web (image app:2)
3          -         Ready, in force         changed web (environment.TOKEN); dropped db

Revision 2: web crashed
`)
	followed := service("web", "app:1")
	followed.Floor, followed.Spec.TaskTemplate.ContainerSpec.Image = "app:1", "app:3@sha256:"+strings.Repeat("a", 64)
	snap.Records["2"] = record(service("db", "db:1"), followed)
	state.Revisions[1].Index, snap.Revisions = 7, []store.Revision{{Index: 7}}
	snap.Revisions[0].CreatedAt = now
	snap.Revisions[0].Spec.Labels = store.Provenance{Commit: "a1b2c3d4e5", Author: "stackop", Note: "follows app:3"}.Labels(v1alpha1.KindStack, "shop")
	wantText(t, printed(func(p *Printer) { p.History(report.HistoryOf(snap, false)[:2]) }), `
REVISION   CREATED                   RESULT                  CHANGES
1          -                         Superseded, was Ready   added db, web
2          2030-01-01 00:00:00 UTC   Failed                  changed web (image app:3)
           a1b2c3d by stackop: follows app:3

Revision 2: web crashed
`)
	state.Revisions = state.Revisions[1:]
	if changes := report.HistoryOf(snap, false)[1].Changes; changes != nil {
		t.Errorf("with revision 1 collected, the changes cannot be known, yet got %+v", changes)
	}
}
