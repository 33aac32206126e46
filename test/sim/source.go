package sim

// This file has a Source: its manifest, and the true history of its configs.

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/swarm"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
)

// source is one Source, with a repository of its own.
type source struct {
	*world
	repository
	name    string
	excuses windows

	// stacks are those that its repository may have. Without discovers, one whose file is missing is broken.
	stacks    []*stack
	discovers bool
	// comesAfter holds the stack that each comes after, if any.
	comesAfter map[*stack]*stack
	interval   time.Duration

	configs []*sourceConfig
	syncs   []*syncRequest
	reports map[string]report
	// stoppedAt is when it was suspended or removed, if it is. absentUntil is when it was last stored after a removal.
	stoppedAt, absentUntil time.Duration
	// lastBusy is when a controller last wrote, fetched or posted for it.
	lastBusy time.Duration
}

type sourceConfig struct {
	id      string
	suspend bool
	// labels are those last written. ended is set once it is removed, or labelled Superseded.
	labels map[string]string
	ended  bool
}

type syncRequest struct {
	id, name string
	// resubmit is the stack that it names, or nil.
	resubmit *stack
	phase    v1alpha1.Phase
	answered time.Duration
	removed  bool
	// spent is set once it has made a revision.
	spent bool
}

func (w *world) addSource(name string, stacks []*stack, rng random) *source {
	s := &source{
		world: w, name: name, excuses: windows{clock: w.scheduler}, stacks: stacks, discovers: rng.percent(70),
		comesAfter: map[*stack]*stack{}, interval: pick(rng, 2*time.Second, 5*time.Second, 8*time.Second),
		reports: map[string]report{},
	}
	s.url, s.server.Before = "https://git.test/ops/"+name+".git", s.beforeGitRequest
	for i, stack := range stacks[1:] {
		if rng.percent(60) {
			s.comesAfter[stack] = stacks[rng.IntN(i+1)]
		}
	}
	w.sources = append(w.sources, s)
	w.logf("story", "%s: interval=%s discovers=%t stacks=%s", name, s.interval, s.discovers, s.entries())
	s.push("start", nil)
	return s
}

func (s *source) manifest(suspend bool) []byte {
	text := fmt.Appendf(nil, `apiVersion: %s
kind: Source
metadata: {name: %s}
spec:
  git: {url: %q, interval: %s}
  commitStatus: {forge: Gitea, token: %q}
  suspend: %t
  stacks: %s
`, sourceapi.APIVersion, s.name, s.url, s.interval, s.options.Token, suspend, s.entries())
	if s.discovers {
		text = fmt.Appendf(text, "  discover: %q\n", stackPath("*"))
	}
	return text
}

func (s *source) entries() string {
	var entries []string
	for _, stack := range s.stacks {
		entry := "name: " + stack.name
		if !s.discovers {
			entry += ", files: [" + stackPath(stack.name) + "]"
		}
		if before := s.comesAfter[stack]; before != nil {
			entry += ", after: [" + before.name + "]"
		}
		entries = append(entries, "{"+entry+"}")
	}
	return "[" + strings.Join(entries, ", ") + "]"
}

// claims reports whether the Source names a stack at a commit, even with a broken file.
func (s *source) claims(c *commit, stack *stack) bool {
	return slices.Contains(s.stacks, stack) && (!s.discovers || c.files[stack.name] != nil)
}

// inForce returns nil if there is no such Source now.
func (s *source) inForce() *sourceConfig {
	for _, config := range slices.Backward(s.configs) {
		if !config.ended {
			return config
		}
	}
	return nil
}

func (s *source) isActive() bool { return s.inForce() != nil && !s.inForce().suspend }

// change keeps the times true while the configs change.
func (s *source) change(do func()) {
	wasActive, wasAbsent := s.isActive(), s.inForce() == nil
	do()
	if wasActive {
		s.stoppedAt = s.now
	}
	if wasAbsent {
		s.absentUntil = s.now
	}
}

// absentSince reports whether there has been a moment with no such Source.
func (s *source) absentSince(t time.Duration) bool { return s.inForce() == nil || s.absentUntil >= t }

// sourceStateOf returns the zero value for labels that have none.
func sourceStateOf(labels map[string]string) (state sourceapi.SourceStatus) {
	if encoded := labels[v1alpha1.LabelState]; encoded != "" {
		must(0, json.Unmarshal([]byte(encoded), &state))
	}
	return state
}

// committed takes in a controller's write to a config of the Source, or to one of its Syncs.
func (s *source) committed(w *write) {
	s.lastBusy = s.now
	if w.action == engine.Removed {
		return
	}
	phase := v1alpha1.Phase(w.labels[v1alpha1.LabelPhase])
	for _, sync := range s.syncs {
		if sync.id == w.id {
			s.require(WrongAnswer, sync.phase == "", noExcuse, "%s was %s, and is now %s", sync.name, sync.phase, phase)
			sync.phase, sync.answered = phase, s.now
			return
		}
	}
	config := s.config(w.id)
	s.change(func() { config.labels, config.ended = w.labels, phase == v1alpha1.PhaseSuperseded })
	if phase == sourceapi.PhaseSuspended {
		s.excuses.close(s.name, UnseenSuspend)
	}
	// A stack that has left the repository may be forgotten. Any other may not.
	c, recorded := s.find(w.labels[v1alpha1.LabelCommit]), s.recordedIn(w.labels)
	s.noteRecorded(func(stack *stack, last *submission) bool {
		return slices.Contains(recorded, last) || (last.recorded && (c == nil || s.claims(c, stack)))
	})
}

// noteRecorded says anew which of the Source's submissions its configs have.
func (s *source) noteRecorded(has func(*stack, *submission) bool) {
	for _, stack := range s.stacks {
		if last := stack.judge.lastSubmission(); last != nil && last.source == s {
			last.recorded = has(stack, last)
			stack.judge.noteLostSubmission()
		}
	}
}

// config returns nil for the ID of a Sync.
func (s *source) config(id string) *sourceConfig {
	if i := slices.IndexFunc(s.configs, func(c *sourceConfig) bool { return c.id == id }); i >= 0 {
		return s.configs[i]
	}
	return nil
}

// recordedIn returns the stacks' last submissions, as far as a config's labels have them.
func (s *source) recordedIn(labels map[string]string) (found []*submission) {
	for _, entry := range sourceStateOf(labels).Stacks {
		for _, stack := range s.stacks {
			if last := stack.judge.lastSubmission(); last != nil && last.id == entry.Submitted.ID {
				found = append(found, last)
			}
		}
	}
	return found
}

// existing returns the configs of the Source that are in the swarm, oldest first.
func (s *source) existing() (configs []swarm.Config) {
	for _, known := range s.configs {
		if config, err := s.swarm.Config(context.Background(), known.id); err == nil {
			configs = append(configs, config)
		}
	}
	return configs
}

// configRemoved takes in a user's removal of a config of the Source, or of one of its Syncs.
func (s *source) configRemoved(removed swarm.Config) {
	for _, sync := range s.syncs {
		sync.removed = sync.removed || sync.id == removed.ID
	}
	config := s.config(removed.ID)
	if config == nil {
		return
	}
	s.change(func() { config.ended = true })
	// The next config inherits only from the newest that has a state.
	var recorded []*submission
	for _, left := range s.existing() {
		if left.Spec.Labels[v1alpha1.LabelState] != "" {
			recorded = s.recordedIn(left.Spec.Labels)
		}
	}
	s.noteRecorded(func(_ *stack, last *submission) bool { return slices.Contains(recorded, last) })
}
