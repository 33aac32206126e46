package sim

// This file has the part of a story in which volumes and ports change hands.

import (
	"fmt"
	"slices"
	"time"
)

const (
	// slowDrain is longer than Swarm waits for an old task, and than the deadline.
	slowDrain = 70 * time.Second
	slowGrace = 100 * time.Second
)

// exclusive is how a story uses what only one service may have.
type exclusive struct {
	// renames is set if the database may change between the names db and pg.
	renames bool
	slow    bool
	// publishes is set if the database has a port, and web and api have some that may move between them.
	publishes, hostMode bool
	// global makes api a global service.
	global bool
	// ports holds the one that each release of web and api publishes, if any.
	ports map[release]int
	// firstPort keeps the stacks apart. It is the database's.
	firstPort int
}

func newExclusive(rng random, position int) exclusive {
	return exclusive{
		renames: rng.percent(50), slow: rng.percent(15), publishes: rng.percent(40), hostMode: rng.percent(40),
		global: rng.percent(25), ports: map[release]int{}, firstPort: 8000 + 10*position,
	}
}

func isDatabase(service string) bool { return service == db || service == pg }

// renamed is the same image under the database's other name.
func (r release) renamed() release {
	return release{service: map[string]string{db: pg, pg: db}[r.service], number: r.number}
}

func (s *story) graceOf(service string) time.Duration {
	if s.slow && isDatabase(service) {
		return slowGrace
	}
	return grace
}

func (s *story) portOf(r release) int {
	if s.publishes && isDatabase(r.service) {
		return s.firstPort
	}
	return s.ports[r.line()]
}

// exclude reports whether two services' releases must never run at once.
func (s *story) exclude(a, b release) bool {
	return a.service != b.service &&
		((isDatabase(a.service) && isDatabase(b.service)) || (s.portOf(a) != 0 && s.portOf(a) == s.portOf(b)))
}

// assignPorts gives each new release of web and api in f one of two ports that the other has not, or none.
func (s *story) assignPorts(rng random, f *stackFile, number int) {
	if !s.publishes {
		return
	}
	free := []int{0, s.firstPort + 1, s.firstPort + 1, s.firstPort + 2}
	take := func(port int) {
		free = slices.DeleteFunc(free, func(other int) bool { return other == port && port != 0 })
	}
	for _, r := range f.releases {
		if r.number != number {
			take(s.ports[r])
		}
	}
	for _, r := range f.releases {
		if r.number == number && hasCanary(r.service) {
			s.ports[r] = pick(rng, free...)
			take(s.ports[r])
		}
	}
}

func (s *story) portSettings(r release) []string {
	port, mode := s.portOf(r), "ingress"
	if port == 0 {
		return nil
	}
	if s.hostMode {
		mode = "host"
	}
	return []string{fmt.Sprintf("ports: [{published: %d, target: 8080, mode: %s}]", port, mode)}
}
