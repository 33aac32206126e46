package model

import (
	"context"
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/engine"
)

// Epoch is the time at which every model starts.
var Epoch = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// Options shape a new Swarm.
type Options struct {
	// Seed picks the IDs, and so the order of every list.
	Seed uint64
	// Managers is at least 1. The nodes are called n1, n2 and so on, managers first.
	Managers, Workers int
	// RunningAfterExit is how long a task reads as running, with PID 0, after its container has exited 0 without
	// ever passing its health check. A real swarm shows that for a few tasks in a hundred, for about 100 ms.
	// By default the model shows it for none.
	RunningAfterExit time.Duration
}

// Swarm is the model. It is safe for concurrent use.
type Swarm struct {
	mu  sync.Mutex
	now time.Time
	// next is the earliest time at which something is due, or zero.
	next time.Time

	seed, serial uint64
	index        uint64

	runningAfterExit time.Duration

	// Each list is sorted by ID.
	configs  []swarm.Config
	secrets  []swarm.Secret
	networks []engine.Network
	services []*service
	tasks    []*task
	nodes    []*node

	registry  registry
	metrics   map[string]float64
	writes    Writes
	listeners []*listener
	onTask    func(swarm.Task)
	// changed is set by any change that the orchestrators must react to.
	changed bool
}

var _ engine.Engine = (*Swarm)(nil)

// New returns a swarm with its ingress network and an empty registry.
func New(options Options) *Swarm {
	s := &Swarm{
		now: Epoch, seed: options.Seed, runningAfterExit: options.RunningAfterExit,
		registry: newRegistry(), metrics: map[string]float64{},
	}
	managers := max(options.Managers, 1)
	for i := range managers + options.Workers {
		s.addNode(fmt.Sprintf("n%d", i+1), i < managers)
	}
	s.addBuiltinNetworks()
	s.writes = nil
	return s
}

// Info implements engine.Engine.
func (s *Swarm) Info(context.Context) (engine.Info, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return engine.Info{
		Version: "28.5.2", APIVersion: "1.51", OS: "linux", Arch: "amd64",
		NodeID: s.nodeNamed("n1").ID, InSwarm: true, Manager: true, Time: s.now,
	}, nil
}

// Now returns the model's time.
func (s *Swarm) Now() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.now
}

// Since returns the time that has passed since t.
func (s *Swarm) Since(t time.Time) time.Duration {
	return s.Now().Sub(t)
}

// Next returns when the swarm will next do something by itself, or zero if it is at rest.
func (s *Swarm) Next() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.next
}

// Advance lets d pass.
func (s *Swarm) Advance(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	until := s.now.Add(d)
	for !s.next.IsZero() && !s.next.After(until) {
		s.now = s.next
		s.runDue()
	}
	s.now = until
}

// AdvanceUntil lets time pass until done returns true, but no more than limit. It
// returns done's last answer, which it asks for after each change.
func (s *Swarm) AdvanceUntil(limit time.Duration, done func() bool) bool {
	for end := s.Now().Add(limit); !done(); {
		next := s.Next()
		if next.IsZero() || next.After(end) {
			s.Advance(end.Sub(s.Now()))
			return done()
		}
		s.Advance(next.Sub(s.Now()))
	}
	return true
}

// Snapshot returns the swarm as a cut-off leader would go on showing it. It is only for reading.
func (s *Swarm) Snapshot() *Swarm {
	s.mu.Lock()
	defer s.mu.Unlock()
	return &Swarm{
		now: s.now, index: s.index, registry: s.registry,
		configs: slices.Clone(s.configs), secrets: slices.Clone(s.secrets), networks: slices.Clone(s.networks),
		services: copies(s.services), tasks: copies(s.tasks), nodes: copies(s.nodes),
	}
}

// runDue does all that is due now, and all that follows from it.
func (s *Swarm) runDue() {
	for s.changed = true; s.changed; {
		s.changed = false
		for _, n := range s.nodes {
			s.expire(n)
		}
		for _, t := range s.tasks {
			s.run(t)
		}
		for _, svc := range s.services {
			s.orchestrate(svc)
		}
		s.reap()
	}
	s.next = time.Time{}
	for _, n := range s.nodes {
		s.wakeAt(n.missedAt)
	}
	for _, t := range s.tasks {
		s.wakeAt(t.due)
		s.wakeAt(t.gate.notBefore)
		s.wakeAt(t.gate.giveUp)
	}
	for _, svc := range s.services {
		s.wakeAt(svc.due)
		svc.update.wake(s)
	}
}

func (s *Swarm) wakeAt(at time.Time) {
	if at.After(s.now) && (s.next.IsZero() || at.Before(s.next)) {
		s.next = at
	}
}

func (s *Swarm) reached(at time.Time) bool {
	return !at.IsZero() && !at.After(s.now)
}

var idEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567")

func (s *Swarm) newID() string {
	s.serial++
	sum := sha256.Sum256(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, s.seed), s.serial))
	return idEncoding.EncodeToString(sum[:])[:25]
}

// commit gives an object the next Raft index.
func (s *Swarm) commit(meta *swarm.Meta) {
	s.index++
	meta.Version.Index, meta.UpdatedAt = s.index, s.now
	if meta.CreatedAt.IsZero() {
		meta.CreatedAt = s.now
	} else if !s.now.After(meta.CreatedAt) {
		meta.UpdatedAt = meta.CreatedAt.Add(time.Nanosecond) // A real clock moves between two writes.
	}
}

func insert[T any](list []T, item T, id func(T) string) []T {
	at, _ := slices.BinarySearchFunc(list, id(item), func(other T, key string) int { return strings.Compare(id(other), key) })
	return slices.Insert(list, at, item)
}

func matches(filter engine.Filter, name string, labels map[string]string) bool {
	for _, label := range filter.Labels {
		key, want, _ := strings.Cut(label, "=")
		if got, ok := labels[key]; !ok || (want != "" && got != want) {
			return false
		}
	}
	return len(filter.NamePrefixes) == 0 ||
		slices.ContainsFunc(filter.NamePrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// ownLabels copies labels. Like the engine, it makes none into an empty map.
func ownLabels(labels map[string]string) map[string]string {
	if labels == nil {
		return map[string]string{}
	}
	return maps.Clone(labels)
}

func refused(format string, args ...any) error {
	return engine.NewError(engine.ErrRefused, fmt.Sprintf(format, args...))
}

func conflict(format string, args ...any) error {
	return engine.NewError(engine.ErrConflict, fmt.Sprintf(format, args...))
}

func notFound(kind, name string) error {
	return engine.NewError(engine.ErrNotFound, kind+" "+name+" not found")
}

var errOutOfSequence = conflict("update out of sequence")
