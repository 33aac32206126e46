package lease

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/stackop/stackop/internal/swarm/engine"
)

const (
	// longestGap is the most time between two looks that counts against a peer.
	// After a longer gap it may be we who were frozen.
	longestGap = BeatInterval
	// beatOverdue is the age at which our own last beat stops vouching for the swarm.
	beatOverdue = BeatInterval + 2*time.Second
)

var errStale = engine.NewError(engine.ErrUnknownOutcome, "the list of controllers is older than our own heartbeat")

// Members is one replica's view of who is alive. A replica is alive while it
// has a Controller object. Whoever sees a heartbeat stand still for DeadAfter
// removes the object, so a verdict needs a quorum and all replicas share it.
//
// Members is safe for concurrent use, and holds no lock while it calls the engine.
type Members struct {
	engine engine.Engine
	clock  clock.PassiveClock
	self   Controller

	mu    sync.Mutex
	own   heartbeat
	peers []peer
	// asked numbers the lists, and applied is the newest that peers reflects.
	asked, applied uint64
	// reported is who was live when Observe last returned.
	reported []string
}

type peer struct {
	Replica
	// still is how long Beat had not moved at the time counted.
	still   time.Duration
	counted time.Time
}

// NewMembers returns the view of the replica self. It is empty until Beat and Observe are called.
func NewMembers(e engine.Engine, c clock.PassiveClock, self Controller) *Members {
	return &Members{engine: e, clock: c, self: self}
}

// Self is this replica.
func (m *Members) Self() Controller { return m.self }

// Observe looks at the heartbeats and removes the objects of dead replicas. Call
// it about once a second. changed says whether Live differs from what it was
// after the last call, and holds even with an error.
func (m *Members) Observe(ctx context.Context) (changed bool, err error) {
	if _, err = m.look(ctx); err == nil {
		err = m.removeDead(ctx)
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	live := m.live()
	changed = !slices.Equal(live, m.reported)
	m.reported = live
	return changed, err
}

// look lists the replicas and brings the view up to date.
func (m *Members) look(ctx context.Context) ([]Replica, error) {
	m.mu.Lock()
	m.asked++
	turn, own, began := m.asked, m.own, m.clock.Now()
	m.mu.Unlock()

	replicas, err := Controllers(ctx, m.engine)
	if err != nil {
		return nil, err
	}
	self := slices.IndexFunc(replicas, func(r Replica) bool { return r.ID == m.self.ID })
	if self >= 0 && own.last.missedBy(replicas[self]) {
		return nil, errStale
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	if turn < m.applied {
		return replicas, nil
	}
	m.applied = turn
	if self < 0 && m.own.count == own.count {
		m.own.began = time.Time{} // We were judged dead.
	}
	writing := self >= 0 && m.present() && !m.own.failing && m.clock.Since(m.own.began) <= beatOverdue
	m.peers = m.timed(replicas, began, writing)
	return replicas, nil
}

// timed counts how long each peer's heartbeat has stood still: from the end of the list that
// first showed its beat to the beginning of this one. That can be too short, but never too long.
func (m *Members) timed(replicas []Replica, began time.Time, writing bool) []peer {
	var peers []peer
	for _, replica := range replicas {
		if replica.ID == m.self.ID {
			continue
		}
		i := slices.IndexFunc(m.peers, func(p peer) bool { return p.ID == replica.ID })
		if i < 0 || replica.Beat > m.peers[i].Beat {
			peers = append(peers, peer{Replica: replica, counted: m.clock.Now()})
			continue
		}
		known := m.peers[i]
		if gap := began.Sub(known.counted); gap > 0 {
			if writing && gap <= longestGap {
				known.still += gap
			}
			known.counted = began
		}
		peers = append(peers, known)
	}
	return peers
}

func (m *Members) removeDead(ctx context.Context) error {
	m.mu.Lock()
	dead := slices.DeleteFunc(slices.Clone(m.peers), func(p peer) bool { return p.still < DeadAfter })
	m.mu.Unlock()

	for _, gone := range dead {
		if err := m.engine.RemoveConfig(ctx, gone.object); err != nil && !errors.Is(err, engine.ErrNotFound) {
			return fmt.Errorf("cannot remove the dead controller %s: %w", gone.ID, err)
		}
		m.mu.Lock()
		m.peers = slices.DeleteFunc(m.peers, func(p peer) bool { return p.object == gone.object })
		// A list that is still on its way would bring the replica back.
		m.applied = m.asked + 1
		m.mu.Unlock()
	}
	return nil
}

// Live returns the IDs of the live replicas, sorted.
func (m *Members) Live() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.live()
}

func (m *Members) live() []string {
	ids := make([]string, 0, len(m.peers)+1)
	if m.present() {
		ids = append(ids, m.self.ID)
	}
	for _, p := range m.peers {
		ids = append(ids, p.ID)
	}
	slices.Sort(ids)
	return ids
}
