package view

import (
	"fmt"
	"strings"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/install"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/text"
)

// Versions prints the document.
func (p *Printer) Versions(v report.Versions) {
	rows := [][]string{{"Client:", clean(v.Client), v.Platform}}
	for _, controller := range v.Controllers {
		rows = append(rows, []string{
			"Controller:", clean(controller.Version), clean(when(controller.Node != "", "on "+controller.Node)),
		})
	}
	p.table(rows)
	switch {
	case v.Unreachable != "":
		p.Say("The controllers could not be asked: " + v.Unreachable)
	case v.Controllers != nil && len(v.Controllers) == 0:
		p.Say("No controller runs in this swarm; `stackop install` starts them.")
	}
}

// LeftBehind prints what uninstall did not touch.
func (p *Printer) LeftBehind(left install.Left) {
	if left.WasInstalled {
		p.Success("The controllers are gone. Every workload runs on.")
	} else {
		p.Say("The controllers were not installed.")
	}
	for _, group := range []struct {
		names []string
		what  string
	}{
		{left.Stacks, "Stacks, still running but no longer managed"},
		{left.Content, "Configs and secrets that their services mount"},
		{left.Configs, "Configs of stackop's own, from which `stackop install` carries on"},
		{left.Secrets, "Secrets of stackop's own"},
	} {
		if len(group.names) > 0 {
			p.Say(fmt.Sprintf("%s (%d): %s", group.what, len(group.names), text.List(group.names)))
		}
	}
	if len(left.Stacks) > 0 {
		p.Next("stackop export "+left.Stacks[0], "a Compose file that `docker stack deploy` takes with no restart")
		p.Next("docker config ls -f label="+v1alpha1.LabelKind, "every config that was left")
	}
	if len(left.Siblings) > 0 {
		p.Next("docker service rm "+strings.Join(left.Siblings, " "),
			"canaries and checks that no controller will remove now")
	}
	if len(left.Controllers) > 0 {
		p.Next("docker service rm "+strings.Join(left.Controllers, " "),
			"controllers that a stack file made, which still run")
	}
}
