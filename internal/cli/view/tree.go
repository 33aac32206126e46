package view

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/lipgloss/tree"
	"github.com/charmbracelet/x/ansi"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/report/describe"
	"github.com/stackop/stackop/internal/text"
)

// maxTaskLines bounds the tasks that are drawn under one service.
const maxTaskLines = 8

// Status prints a stack as a tree, with nothing cut short.
func (p *Printer) Status(status report.Status) {
	for _, line := range p.tree(status, false) {
		p.line(line)
	}
	p.provenance(status.Provenance)
	if message := describe.StackMessage(status); message != "" {
		p.line()
		p.Say(message)
	}
	p.FollowedImages(status.Followed)
	p.Warn(status.Warnings...)
}

// tree draws a stack. When brief, services that need no attention are only counted.
func (p *Printer) tree(status report.Status, brief bool) []string {
	branch := func(label string) *tree.Tree {
		return tree.Root(label).EnumeratorStyle(p.renderer.NewStyle().Faint(true).PaddingRight(1))
	}
	root := branch(p.headline(status))

	nameWidth := 0
	for _, service := range status.Services {
		nameWidth = max(nameWidth, ansi.StringWidth(clean(service.Name)))
	}
	byWave := groupByWave(status)
	add := func(parent *tree.Tree, services []report.Service) {
		folded := 0
		for _, service := range services {
			if brief && (isUneventful(service) || isIdle(service)) {
				folded++
				continue
			}
			node := branch(p.serviceLine(service, nameWidth))
			for _, line := range p.details(service) {
				node.Child(line)
			}
			parent.Child(node)
		}
		if folded > 0 {
			parent.Child(p.paint(faint, text.Count(folded, when(folded < len(services), "more ")+"service")))
		}
	}
	for wave := 1; wave <= status.Waves; wave++ {
		if services := byWave[wave]; len(services) > 0 {
			style := faint
			if wave == status.Wave {
				style = strong
			}
			node := branch(p.paint(style, fmt.Sprintf("wave %d", wave)))
			add(node, services)
			root.Child(node)
		}
	}
	add(root, byWave[0])

	var lines []string
	for line := range strings.Lines(root.String()) {
		lines = append(lines, strings.TrimRight(line, " \n"))
	}
	return lines
}

// isIdle reports whether a service's change is over, or has not begun.
func isIdle(s report.Service) bool {
	return s.Change != nil && (s.Change.Stage == v1alpha1.StageDone || s.Change.Stage == v1alpha1.StageWaiting)
}

func (p *Printer) headline(s report.Status) string {
	return join("  ", p.paint(strong, s.Stack), p.reportedPhase(s.Phase, s.Stale), join(", ",
		when(s.Revision > 0, fmt.Sprintf("revision %d", s.Revision)),
		when(s.StableRevision > 0 && s.StableRevision != s.Revision, fmt.Sprintf("%d in force", s.StableRevision)),
		when(s.Waves > 1 && s.Wave > 0, fmt.Sprintf("wave %d of %d", s.Wave, s.Waves)),
	))
}

func (p *Printer) serviceLine(s report.Service, nameWidth int) string {
	style, mark := markOf(s)
	state, note := describe.StateAndDetail(s)
	image := ""
	if s.Live != nil && s.Image != "" && len(s.Tasks) == 0 {
		image = path.Base(s.Image)
	}
	return join("  ", p.paint(style, mark)+" "+pad(clean(s.Name), nameWidth), p.paint(style, state),
		clean(image), p.paint(faint, note))
}

// details are the lines under a service.
func (p *Printer) details(s report.Service) []string {
	var lines []string
	add := func(label string, parts ...string) {
		if text := join("  ", parts...); text != "" {
			lines = append(lines, pad(label, len("traffic  "))+text)
		}
	}
	for _, group := range groupTasks(cmp.Or(s.Live, &report.Live{}).Tasks) {
		role := "stable"
		if group.Canary {
			role = "canary"
		}
		add(role, p.paint(describe.TaskTone(group.Task), fmt.Sprintf("%d %s", group.count, group.State)),
			clean(path.Base(group.Image)),
			p.paint(faint, when(len(group.nodes) > 0, "on "+text.List(group.nodes))), p.paint(bad, group.Error))
	}
	var checks []v1alpha1.CheckStatus
	switch c := s.Change; {
	case c == nil:
	case c.Bake != nil:
		add("bake", p.timeBar(c.Bake.BakedSeconds, c.Bake.BakeSeconds))
		checks = c.Bake.Checks
	case c.Canary != nil && c.Stage == v1alpha1.StageTrial:
		canary := c.Canary
		add("soak", p.timeBar(canary.SoakedSeconds, canary.SoakSeconds))
		add("traffic", when(canary.Switched, "routes switched to the canary"),
			when(canary.Weight > 0, p.bar(canary.Weight, 100)+fmt.Sprintf("  weight set to %d%%", canary.Weight)))
		for _, way := range canary.Preview {
			add("preview", p.paint(strong, way))
		}
		add("retried", p.paint(caution, canary.LastFailure))
		checks = canary.Checks
	case c.Canary != nil && c.Stage == v1alpha1.StageFailed:
		checks = c.Canary.Checks
	}
	for _, check := range checks {
		state := p.paint(describe.ResultTone(check.State), string(check.State))
		add("check", state, clean(check.Name), p.paint(faint, check.Message))
	}
	return lines
}

func (p *Printer) bar(part, whole int) string {
	barWidth := 20
	if width, _ := p.size(); width > 0 && width < 70 {
		barWidth = 6
	}
	filled := min(max(barWidth*part/max(whole, 1), 0), barWidth)
	return p.paint(busy, strings.Repeat("█", filled)) + p.paint(faint, strings.Repeat("░", barWidth-filled))
}

// timeBar is empty while the whole is not known.
func (p *Printer) timeBar(elapsed, whole int) string {
	return when(whole > 0, p.bar(elapsed, whole)+fmt.Sprintf("  %s of %s", seconds(elapsed), seconds(whole)))
}

func seconds(n int) string { return (time.Duration(n) * time.Second).String() }

// taskGroup is tasks that differ only in their node.
type taskGroup struct {
	report.Task
	count int
	nodes []string
}

func groupTasks(tasks []report.Task) []taskGroup {
	var groups []taskGroup
	for _, task := range tasks {
		node := task.Node
		task.Node = ""
		i := slices.IndexFunc(groups, func(g taskGroup) bool { return g.Task == task })
		if i < 0 {
			i, groups = len(groups), append(groups, taskGroup{Task: task})
		}
		groups[i].count++
		if node != "" && !slices.Contains(groups[i].nodes, node) {
			groups[i].nodes = append(groups[i].nodes, node)
		}
	}
	// Canaries come last, and matter most.
	return groups[max(len(groups)-maxTaskLines, 0):]
}

// groupByWave groups the services by the wave of their change. Those in no wave, or in the only one, are under 0.
func groupByWave(status report.Status) map[int][]report.Service {
	byWave := map[int][]report.Service{}
	for _, service := range status.Services {
		wave := 0
		if service.Change != nil && status.Waves > 1 && service.Change.Wave <= status.Waves {
			wave = service.Change.Wave
		}
		byWave[wave] = append(byWave[wave], service)
	}
	return byWave
}
