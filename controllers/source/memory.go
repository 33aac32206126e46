package source

import (
	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/source"
)

// memory is what one pass leaves for the next. Losing it costs a fetch, and may repeat a delivery.
type memory struct {
	// config and term are what it holds for. In another term, another replica may have gone further.
	config, term string

	spec    sourceapi.SourceSpec
	access  source.Access
	invalid string

	poller        poller
	reports       courier[sourceapi.Report]
	notifications courier[string]
	// supplied has the wait for which each stack's content was last stored again.
	supplied map[string]v1alpha1.Instant
	// sent has each stack as it was last submitted.
	sent map[string]source.Stack
}

func (c *Controller) memoryOf(name, term string, config parsed) *memory {
	c.mu.Lock()
	old := c.memories[name]
	c.mu.Unlock()
	if old != nil && old.config == config.ID && old.term == term {
		return old
	}

	m := &memory{
		config: config.ID, term: term, invalid: config.invalid,
		supplied: map[string]v1alpha1.Instant{}, sent: map[string]source.Stack{},
	}
	if config.manifest != nil {
		var err error
		if m.access, err = source.Open(config.manifest.Spec, c.options.Keyring.Unseal); err != nil {
			m.invalid = err.Error()
		} else {
			m.spec = config.manifest.Spec
		}
	}
	if old != nil {
		m.notifications, m.sent = old.notifications, old.sent
		// A commit status that is on its way must land before the next is sent, or it could replace that one.
		m.reports.job, m.reports.sending = old.reports.job, old.reports.sending
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.memories[name] = m
	return m
}

func (m *memory) active() bool { return m.invalid == "" && !m.spec.Suspend }

// stackWith returns the stack whose manifest has a hash, if the commit in hand or the last submission is that one.
func (m *memory) stackWith(name, manifest string) (stack source.Stack, found bool) {
	known := []source.Stack{m.sent[name]}
	if commit := m.poller.commit; commit != nil {
		known = append(known, commit.stacks...)
	}
	for _, stack := range known {
		if stack.Name == name && stack.Bundle != nil && stack.Digest == manifest {
			return stack, true
		}
	}
	return source.Stack{}, false
}
