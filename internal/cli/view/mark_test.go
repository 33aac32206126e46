package view

import (
	"strings"
	"testing"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/report"
)

func TestMarksFollowTheTasks(t *testing.T) {
	counts := func(running, desired int) *report.Live {
		return &report.Live{Image: "app:1", Running: running, Desired: desired}
	}
	run := func(result v1alpha1.Result) *report.Live { return &report.Live{Image: "job:1", Run: result} }
	at := func(stage v1alpha1.Stage) *report.Change { return &report.Change{Stage: stage} }
	for name, c := range map[string]struct {
		service report.Service
		want    string
	}{
		"all up":                  {report.Service{Summary: "Ready 2/2", Live: counts(2, 2)}, "✓ s  Ready 2/2"},
		"0 of 2, not yet noticed": {report.Service{Summary: "Ready 2/2", Live: counts(0, 2)}, "✗ s  NotReady 0/2"},
		"1 of 2":                  {report.Service{Summary: "Ready 2/2", Live: counts(1, 2)}, "! s  NotReady 1/2"},
		"down after its change":   {report.Service{Summary: "Ready 2/2", Live: counts(0, 2), Change: at(v1alpha1.StageDone)}, "✗"},
		"down before its wave":    {report.Service{Summary: "Waiting 2/2", Live: counts(0, 2), Change: at(v1alpha1.StageWaiting)}, "✗"},
		"down beside its canary":  {report.Service{Summary: "Canary, stable 2/2", Live: counts(0, 2), Change: at(v1alpha1.StageTrial)}, "✗"},
		"removed by hand":         {report.Service{Summary: "Ready 2/2", Live: &report.Live{}}, "✗ s  Missing"},
		"scaled to 0":             {report.Service{Summary: "Ready 0/0", Live: counts(0, 0)}, "✓"},
		"being updated":           {report.Service{Summary: "Promoting 2/2", Live: counts(1, 2), Change: at(v1alpha1.StageWritten)}, "●"},
		"a finished migration":    {report.Service{Summary: "Complete 1/1", Live: run(v1alpha1.ResultPassed)}, "✓"},
		"a failed migration":      {report.Service{Summary: "Complete 1/1", Live: run(v1alpha1.ResultFailed)}, "✗ s  Failed"},
		"one that was kept":       {report.Service{Summary: "Failed 0/1", Live: run(v1alpha1.ResultFailed), Change: at(v1alpha1.StageKept)}, "✗"},
	} {
		c.service.Name = "s"
		if got := printed(func(p *Printer) { p.Status(report.Status{Services: []report.Service{c.service}}) }); !strings.Contains(got, c.want) {
			t.Errorf("%s: no %q in\n%s", name, c.want, got)
		}
	}
}
