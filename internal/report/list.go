package report

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/client"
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
	// Stale is set if no controller keeps the rest up to date.
	Stale bool `json:"stale"`
}

// List returns the document of `ls`: every stack, sorted by name.
func List(ctx context.Context, c client.Client, stale bool) ([]Summary, error) {
	statuses, err := c.Statuses(ctx)
	if err != nil {
		return nil, err
	}
	stacks := []Summary{}
	for _, status := range statuses {
		summary := SummaryOf(status)
		summary.Stale = stale
		stacks = append(stacks, summary)
	}
	return stacks, nil
}

// SummaryOf reads a Status from its public labels, which every release writes alike.
func SummaryOf(status client.NamedStatus) Summary {
	labels := status.Spec.Labels
	summary := Summary{
		Stack: status.Stack, Phase: v1alpha1.Phase(labels[v1alpha1.LabelPhase]), Message: labels[v1alpha1.LabelMessage],
		Updated: status.UpdatedAt,
	}
	summary.Revision, _ = strconv.Atoi(labels[v1alpha1.LabelRevision])
	summary.StableRevision, _ = strconv.Atoi(labels[v1alpha1.LabelStableRevision])
	for key := range labels {
		if strings.HasPrefix(key, v1alpha1.LabelServicePrefix) {
			summary.Services++
		}
	}
	if summary.Services == 0 && status.State != nil {
		summary.Services = len(status.State.Services) // A very large Status has no room for their labels.
	}
	return summary
}

// NeedsPerson reports whether a stack stays in a phase until somebody acts.
func NeedsPerson(phase v1alpha1.Phase) bool {
	return slices.Contains([]v1alpha1.Phase{
		v1alpha1.PhaseFailed, v1alpha1.PhaseInvalid, v1alpha1.PhaseDegraded, v1alpha1.PhaseOrphaned,
		v1alpha1.PhaseAwaitingPromotion,
	}, phase)
}
