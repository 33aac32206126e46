package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/load"
	"github.com/stackop/stackop/internal/parallel"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

// LogLine is one line of `logs`.
type LogLine struct {
	Time time.Time `json:"time"`
	// Service is the name in the Compose file, for a canary and a check too.
	Service string  `json:"service"`
	Role    LogRole `json:"role"`
	// Task is the task's ID. Slot is 0 in a global service.
	Task string `json:"task"`
	Slot int    `json:"slot,omitempty"`
	Node string `json:"node,omitempty"`
	// Image is the task's, without its digest.
	Image string `json:"image,omitempty"`
	Text  string `json:"text"`
}

// LogRole tells a service's tasks apart.
type LogRole string

// The roles.
const (
	StableLog     LogRole = "stable"
	CanaryLog     LogRole = "canary"
	CheckLog      LogRole = "check"
	RunLog        LogRole = "run"         // a one-shot's last run
	EarlierRunLog LogRole = "earlier-run" // one before that
)

const (
	// logStreams bounds the services that are read at once, unless they are followed.
	logStreams = 8
	// newServicePoll is how often a follower looks for a new canary or check.
	newServicePoll = time.Second
)

// LogQuery asks for the lines of a stack's services.
type LogQuery struct {
	engine.LogOptions

	Stack  string
	Status *v1alpha1.StackStatus
	// Service is empty for all of them.
	Service     string
	EarlierRuns bool
	// OnLine and OnProblem are called one at a time. A problem is with one service, and ends no other.
	OnLine    func(LogLine)
	OnProblem func(string)
}

// ReadLogs gives the lines in the order of their times. With Follow it gives them as they come, until ctx ends.
func ReadLogs(ctx context.Context, e engine.Engine, query LogQuery) error {
	reader, canRead := e.(engine.LogReader)
	if !canRead {
		return errors.New("this engine's logs cannot be read")
	}
	r := &logsReader{LogQuery: query, engine: e, reader: reader, tasks: map[string]LogLine{}}
	services, err := r.list(ctx)
	if err != nil {
		return err
	}
	if query.Follow {
		return r.follow(ctx, services)
	}
	var lines []LogLine
	r.OnLine = func(line LogLine) { lines = append(lines, line) }
	parallel.Each(len(services), logStreams, func(i int) { r.read(ctx, services[i], query.LogOptions) })
	slices.SortStableFunc(lines, func(a, b LogLine) int { return a.Time.Compare(b.Time) })
	for _, line := range lines {
		query.OnLine(line)
	}
	return context.Cause(ctx)
}

type logsReader struct {
	LogQuery
	engine engine.Engine
	reader engine.LogReader

	mu sync.Mutex
	// tasks has all but the time and the text of each one's lines, by its ID.
	tasks map[string]LogLine
}

// list finds the services to read, and learns their tasks. Once following has begun, it needs mu.
func (r *logsReader) list(ctx context.Context) (found []*observed.Service, err error) {
	services, err := load.Services(ctx, r.engine, r.Stack)
	names := []string{r.Service}
	if r.Service == "" {
		names = text.Distinct(slices.AppendSeq(services.LiveNames(), maps.Keys(services.Siblings)))
	}
	for _, name := range names {
		for _, service := range stableAndSiblings(services, name) {
			found = append(found, service)
			r.learn(name, service)
		}
	}
	return found, err
}

func (r *logsReader) learn(name string, service *observed.Service) {
	role := cmp.Or(LogRole(service.Spec.Labels[v1alpha1.LabelRole]), StableLog)
	var lastRun []string
	if role == StableLog && isOneShot(service, r.Status.Services[name]) {
		role, lastRun = EarlierRunLog, service.Tasks.LastRun().IDs()
	}
	for _, task := range service.Tasks {
		line := LogLine{Service: name, Role: role, Task: task.ID, Slot: task.Slot, Node: task.Node.Name}
		line.Image, _, _ = strings.Cut(cmp.Or(task.Spec.ContainerSpec, &swarm.ContainerSpec{}).Image, "@")
		if slices.Contains(lastRun, task.ID) {
			line.Role = RunLog
		}
		r.tasks[task.ID] = line
	}
}

func (r *logsReader) read(ctx context.Context, service *observed.Service, options engine.LogOptions) {
	err := r.reader.ReadLogs(ctx, service.ID, options, func(raw engine.LogLine) {
		r.mu.Lock()
		defer r.mu.Unlock()
		line := r.taskOf(ctx, service, raw.TaskID)
		line.Time, line.Text = raw.Time, raw.Text
		if line.Role != EarlierRunLog || r.EarlierRuns {
			r.OnLine(line)
		}
	})
	if err != nil && ctx.Err() == nil && !errors.Is(err, engine.ErrNotFound) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.OnProblem(fmt.Sprintf("not all of the log of %s could be read: %v", service.Spec.Name, err))
	}
}

// taskOf lists the tasks again for one that is new. If that has gone already, only its service is known.
func (r *logsReader) taskOf(ctx context.Context, service *observed.Service, id string) LogLine {
	if _, known := r.tasks[id]; !known {
		labels, name := service.Spec.Labels, strings.TrimPrefix(service.Spec.Name, spec.FullName(r.Stack, ""))
		r.tasks[id] = LogLine{
			Service: cmp.Or(labels[v1alpha1.LabelSiblingOf], name),
			Role:    cmp.Or(LogRole(labels[v1alpha1.LabelRole]), StableLog), Task: id,
		}
		_, _ = r.list(ctx)
	}
	return r.tasks[id]
}

// follow also reads each service that appears, from its first line.
func (r *logsReader) follow(ctx context.Context, services []*observed.Service) error {
	var streams sync.WaitGroup
	defer streams.Wait()
	followed, options := map[string]bool{}, r.LogOptions
	for {
		for _, service := range services {
			if from := options; !followed[service.ID] {
				followed[service.ID] = true
				streams.Go(func() { r.read(ctx, service, from) })
			}
		}
		options.Tail = -1
		if parallel.Sleep(ctx, newServicePoll) != nil {
			return context.Cause(ctx)
		}
		r.mu.Lock()
		services, _ = r.list(ctx) // If the engine does not answer, the streams say so.
		r.mu.Unlock()
	}
}
