package plan

import (
	"slices"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/placement"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

// Preview is what a manifest would do to a stack. Its JSON is the output of `stackop plan`.
type Preview struct {
	Stack string `json:"stack"`
	// Restores is the revision that a rollback goes back to.
	Restores int `json:"restores,omitempty"`
	// Refusal is why the revision would fail before it changed anything.
	Refusal string `json:"refusal,omitempty"`

	// Changes are in the order of their waves.
	Changes   []ServiceChange `json:"changes,omitempty"`
	Unchanged []string        `json:"unchanged,omitempty"`
	// Adopted services are taken over as they run. Each is in Changes or in Unchanged too.
	Adopted []string `json:"adopted,omitempty"`
	// Pruned and Kept are our services that the manifest no longer has.
	Pruned []string `json:"pruned,omitempty"`
	Kept   []string `json:"kept,omitempty"`
	// Stopped services are stopped so that another can take over from them.
	Stopped []string `json:"stopped,omitempty"`

	// Stateful lists the services with a writable volume or bind mount whose tasks would be replaced or stopped.
	Stateful []string `json:"stateful,omitempty"`
	// ConfigChanges are the files whose content would change.
	ConfigChanges []ConfigChange `json:"configChanges,omitempty"`

	// Networks, Configs and Secrets would be created.
	Networks []string `json:"networks,omitempty"`
	Configs  []string `json:"configs,omitempty"`
	Secrets  []string `json:"secrets,omitempty"`

	Warnings []string `json:"warnings,omitempty"`

	// Asks is set on a preview that holds nothing else, and must be made again after a survey.
	Asks placement.Question `json:"-"`
}

// Empty reports whether the manifest would write to no service.
func (p Preview) Empty() bool {
	return len(p.Changes)+len(p.Adopted)+len(p.Pruned) == 0
}

// ServiceChange is what would happen to one service.
type ServiceChange struct {
	Service string              `json:"service"`
	Kind    v1alpha1.ChangeKind `json:"kind"`
	Wave    int                 `json:"wave"`
	// Strategy is empty where no task is replaced. Reason says why it was chosen.
	Strategy v1alpha1.Strategy `json:"strategy,omitempty"`
	Reason   string            `json:"reason,omitempty"`
	// Takes lists what it takes over from other services.
	Takes []v1alpha1.Handover `json:"takes,omitempty"`
	// Restarts is set where running tasks are replaced, its own or a giver's, and Runs where a one-shot runs.
	Restarts    bool              `json:"restarts"`
	Runs        bool              `json:"runs"`
	Differences []spec.Difference `json:"differences,omitempty"`
	// Secrets are those that a service which exists would get, and does not have now.
	Secrets []string `json:"secrets,omitempty"`
	Notes   []string `json:"notes,omitempty"`
}

// ConfigChange is a file that some services would mount from another config.
type ConfigChange struct {
	From     string   `json:"from"`
	To       string   `json:"to"`
	Services []string `json:"services"`
	// Lines are a unified diff, and Note says why some or all are left out. The planner sets neither.
	Lines []string `json:"lines,omitempty"`
	Note  string   `json:"note,omitempty"`
}

// WithConfigSwaps adds the files that change between two of a service's specs.
func WithConfigSwaps(changes []ConfigChange, service string, from, to swarm.ServiceSpec) []ConfigChange {
	for _, swap := range spec.SwappedConfigs(from, to) {
		i := slices.IndexFunc(changes, func(c ConfigChange) bool { return c.From == swap.From && c.To == swap.To })
		if i < 0 {
			i, changes = len(changes), append(changes, ConfigChange{From: swap.From, To: swap.To})
		}
		changes[i].Services = text.Distinct(append(changes[i].Services, service))
	}
	return changes
}
