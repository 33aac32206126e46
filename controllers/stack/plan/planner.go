package plan

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

// Make plans the next step for a stack.
func Make(in Input) Plan {
	p := newPlanner(in)
	if len(p.snap.Unreadable) > 0 {
		return p.leaveAlone()
	}
	if p.snap.Name == "" || p.snap.NameTakenBy != "" || !p.exists() {
		return p.withoutStack()
	}
	if p.load(); len(p.plan.Needs) == 0 {
		p.advance()
	}
	if len(p.plan.Needs) > 0 {
		return Plan{Needs: p.plan.Needs}
	}
	p.finish()
	return p.plan
}

func (p *planner) advance() {
	p.noteOutcomes()
	if p.settleCommitted() {
		p.takeRequests()
	}
	if p.status.Deletion != nil {
		p.tearDown()
	} else {
		p.roll()
		p.prune()
		p.tend()
	}
	p.retireSiblings()
	p.performCommitted()
}

// planner is one plan in the making. status is its own copy, which it edits.
type planner struct {
	in      Input
	snap    *snapshot.Stack
	status  *v1alpha1.StackStatus
	records map[v1alpha1.RecordKey]store.Record
	now     v1alpha1.Instant
	plan    Plan

	// siblings are by the name of their stable service.
	siblings map[string][]*observed.Service
	// byLowerName finds a live service as Swarm does, ignoring case.
	byLowerName map[string]*observed.Service
	ids         spec.IDs
	absences    map[*spec.Stack]lacking
	warnings    []string
	// gone is set when the stack's last objects are to be removed, the Status among them.
	gone bool
}

func newPlanner(in Input) *planner {
	p := &planner{
		in: in, snap: in.Snapshot, ids: in.Snapshot.IDs(), now: 1,
		records:     map[v1alpha1.RecordKey]store.Record{},
		absences:    map[*spec.Stack]lacking{},
		siblings:    map[string][]*observed.Service{},
		byLowerName: make(map[string]*observed.Service, len(in.Snapshot.Services)),
	}
	maps.Copy(p.records, p.snap.Records)
	for _, name := range slices.Sorted(maps.Keys(p.snap.Services)) {
		live := p.snap.Services[name]
		p.byLowerName[strings.ToLower(name)] = live
		if id, ok := sibling.Of(live.Spec); ok && id.Stack == p.snap.Name {
			p.siblings[id.Service] = append(p.siblings[id.Service], live)
		}
	}
	return p
}

// service is one of the stack's services, with all that is known of it.
type service struct {
	name string
	*v1alpha1.ServiceStatus
	// live is nil if the service does not exist, even if a stranger has its name.
	live *observed.Service
}

// service starts a status for a service that has none.
func (p *planner) service(name string) service {
	if p.status.Services[name] == nil {
		p.status.Services[name] = &v1alpha1.ServiceStatus{}
	}
	return service{name: name, ServiceStatus: p.status.Services[name], live: p.live(name)}
}

// services returns those that have a status, by name.
func (p *planner) services() []service {
	all := make([]service, 0, len(p.status.Services))
	for _, name := range slices.Sorted(maps.Keys(p.status.Services)) {
		all = append(all, p.service(name))
	}
	return all
}

func (p *planner) live(name string) *observed.Service {
	if live := p.snap.Service(name); live != nil && p.inStack(live) {
		return live
	}
	return nil
}

// inStack is false for siblings, for the controllers, and for services of another stack or of none.
func (p *planner) inStack(live *observed.Service) bool {
	return live.Spec.Labels[v1alpha1.LabelNamespace] == p.snap.Name && live.Spec.Labels[v1alpha1.LabelRole] == ""
}

// liveNames lists the stack's live services by their names in the Compose file, ours or not.
func (p *planner) liveNames() []string {
	var names []string
	for full, live := range p.snap.Services {
		if name, ok := strings.CutPrefix(full, p.snap.Name+"_"); ok && p.inStack(live) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// record returns nil for a key that is empty or lost.
func (p *planner) record(key v1alpha1.RecordKey) *spec.Stack { return p.records[key].Stack }

// base is the spec that we last wrote to s or adopted for it, or nil.
func (p *planner) base(s service) *spec.Service { return p.record(s.From).Service(s.name) }

// revision finds a revision's status by its number, or returns nil.
func (p *planner) revision(number int) *v1alpha1.RevisionStatus {
	for i := range p.status.Revisions {
		if p.status.Revisions[i].Number == number {
			return &p.status.Revisions[i]
		}
	}
	return nil
}

// target is the newest valid revision, or nil.
func (p *planner) target() *v1alpha1.RevisionStatus { return p.revision(p.status.Revision) }

// targetRecord is nil until the target has one.
func (p *planner) targetRecord() *spec.Stack {
	if target := p.target(); target != nil {
		return p.record(target.Record)
	}
	return nil
}

// orphaned reports whether the manifest in force has been removed, or there are services and never was one.
func (p *planner) orphaned() bool {
	if p.status.StableRevision == 0 {
		return p.target() == nil && (len(p.status.Services) > 0 || p.status.Stable != "")
	}
	return p.revision(p.status.StableRevision) == nil
}

// again asks for another look no later than d from now.
func (p *planner) again(d time.Duration) {
	if d > 0 && (p.plan.Again == 0 || d < p.plan.Again) {
		p.plan.Again = d
	}
}

func (p *planner) warn(warning string) { p.warnings = append(p.warnings, warning) }

// command spells out what a person can do next.
func (p *planner) command(verb v1alpha1.Verb, flags ...string) string {
	return "`" + strings.Join(append([]string{"stackop", string(verb), p.snap.Name}, flags...), " ") + "`"
}

func namesOf(services []service) []string {
	names := make([]string, len(services))
	for i, s := range services {
		names[i] = s.name
	}
	return names
}

func where(services []service, keep func(service) bool) []service {
	var kept []service
	for _, s := range services {
		if keep(s) {
			kept = append(kept, s)
		}
	}
	return kept
}

func (s service) at(stage v1alpha1.Stage) bool { return s.Change != nil && s.Change.Stage == stage }
