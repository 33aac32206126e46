package view

import (
	"strconv"
	"strings"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
)

// Summary is one stack in the document of `ls`.
type Summary struct {
	Stack          string         `json:"stack"`
	Phase          v1alpha1.Phase `json:"phase"`
	Message        string         `json:"message"`
	Revision       int            `json:"revision"`
	StableRevision int            `json:"stableRevision"`
	Services       int            `json:"services"`
	Updated        time.Time      `json:"updated"`
}

// SummaryOf reads a Status from its public labels, which every release writes alike.
func SummaryOf(stack string, status swarm.Config) Summary {
	labels := status.Spec.Labels
	summary := Summary{
		Stack: stack, Phase: v1alpha1.Phase(labels[v1alpha1.LabelPhase]), Message: labels[v1alpha1.LabelMessage],
		Updated: status.UpdatedAt,
	}
	summary.Revision, _ = strconv.Atoi(labels[v1alpha1.LabelRevision])
	summary.StableRevision, _ = strconv.Atoi(labels[v1alpha1.LabelStableRevision])
	for key := range labels {
		if strings.HasPrefix(key, v1alpha1.LabelServicePrefix) {
			summary.Services++
		}
	}
	return summary
}

// List prints the stacks as a table.
func (p *Printer) List(stacks []Summary, now time.Time) {
	rows := [][]string{{"NAME", "PHASE", "REVISION", "STABLE", "SERVICES", "UPDATED", "MESSAGE"}}
	for _, s := range stacks {
		rows = append(rows, []string{
			clean(s.Stack), p.phase(s.Phase), numberOrDash(s.Revision), numberOrDash(s.StableRevision),
			strconv.Itoa(s.Services), ago(s.Updated, now), clean(s.Message),
		})
	}
	p.table(rows)
}
