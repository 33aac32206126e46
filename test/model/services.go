package model

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// reactionDelay is how long after a write the allocator and the orchestrators act on it.
const reactionDelay = 20 * time.Millisecond

type service struct {
	swarm.Service
	specVersion, previous *specVersion

	// due is when the last write is acted on. needsReconcile makes the orchestrator compare the tasks with the spec.
	due            time.Time
	needsReconcile bool
	allocated      bool

	update   *update
	restarts map[restartKey]uint64
}

func (svc *service) container() *swarm.ContainerSpec {
	return svc.Spec.TaskTemplate.ContainerSpec
}

// Services implements engine.Engine.
func (s *Swarm) Services(_ context.Context, filter engine.Filter) ([]swarm.Service, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var found []swarm.Service
	for _, svc := range s.services {
		if matches(filter, svc.Spec.Name, svc.Spec.Labels) {
			own := svc.Service
			own.Spec = clone(own.Spec)
			found = append(found, own)
		}
	}
	return found, nil
}

// Service finds one service by ID or name. Its spec is shared, and must not be changed.
func (s *Swarm) Service(idOrName string) (found swarm.Service, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if svc := s.findService(idOrName); svc != nil {
		return svc.Service, true
	}
	return swarm.Service{}, false
}

func (s *Swarm) findService(idOrName string) *service {
	for _, svc := range s.services {
		if svc.ID == idOrName || svc.Spec.Name == idOrName {
			return svc
		}
	}
	return nil
}

// ServiceCounts implements engine.Engine.
func (s *Swarm) ServiceCounts(context.Context) ([]engine.ServiceCount, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var counts []engine.ServiceCount
	for _, svc := range s.services {
		if stack, ok := svc.Spec.Labels[v1alpha1.LabelNamespace]; ok {
			count := engine.ServiceCount{ID: svc.ID, Name: svc.Spec.Name, Stack: stack, Version: svc.Version.Index}
			count.Running, count.Desired = s.count(svc)
			count.InRollout = svc.Spec.Labels[v1alpha1.LabelSiblingOf] != "" || spec.Stopped(svc.Spec)
			counts = append(counts, count)
		}
	}
	return counts, nil
}

func (s *Swarm) count(svc *service) (running, desired uint64) {
	for _, t := range s.tasks {
		if t.ServiceID != svc.ID || !svc.current(t) {
			continue
		}
		if t.Status.State == swarm.TaskStateRunning {
			running++
		}
		if t.DesiredState == swarm.TaskStateRunning || (t.DesiredState == swarm.TaskStateComplete && t.Status.State != swarm.TaskStateComplete) {
			desired++
		}
	}
	switch mode := svc.Spec.Mode; {
	case mode.Replicated != nil:
		desired = *mode.Replicated.Replicas
	case mode.ReplicatedJob != nil:
		desired = *mode.ReplicatedJob.MaxConcurrent
	}
	return running, desired
}

// current is false for a task of a job's earlier run.
func (svc *service) current(t *task) bool {
	return svc.JobStatus == nil || *t.JobIteration == svc.JobStatus.JobIteration
}

// CreateService implements engine.Engine.
func (s *Swarm) CreateService(_ context.Context, spec swarm.ServiceSpec, auth string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	spec, err := s.admit(spec, "")
	if err != nil {
		return "", err
	}
	if slices.ContainsFunc(s.services, func(other *service) bool { return strings.EqualFold(other.Spec.Name, spec.Name) }) {
		return "", conflict("name conflicts with an existing object: service %s already exists", spec.Name)
	}
	svc := &service{Service: swarm.Service{ID: s.newID(), Spec: spec}, specVersion: specVersionOf(&spec, auth)}
	if isJob(&spec) {
		svc.JobStatus = &swarm.JobStatus{LastExecution: s.now}
	}
	s.services = insert(s.services, svc, func(svc *service) string { return svc.ID })
	s.written(svc, engine.Created)
	return svc.ID, nil
}

// UpdateService implements engine.Engine. Whatever it changes, it is a whole
// update: it forgets the last one's state and runs a job again.
func (s *Swarm) UpdateService(_ context.Context, id string, version swarm.Version, spec swarm.ServiceSpec, auth string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	svc := s.findService(id)
	if svc == nil {
		return notFound("service", id)
	}
	spec, err := s.admit(spec, svc.ID)
	switch {
	case err != nil:
		return err
	case !sameMode(spec.Mode, svc.Spec.Mode):
		return refused("service mode change is not allowed")
	case spec.Name != svc.Spec.Name:
		return refused("renaming services is not supported")
	case version != svc.Version:
		return errOutOfSequence
	}
	previous := svc.Spec
	svc.Spec, svc.PreviousSpec, svc.UpdateStatus = spec, &previous, nil
	svc.specVersion, svc.previous = specVersionOf(&spec, cmp.Or(auth, svc.specVersion.auth)), svc.specVersion
	if *svc.specVersion != *svc.previous || encode(spec) != encode(previous) {
		svc.update = nil
	}
	if job := svc.JobStatus; job != nil {
		svc.JobStatus = &swarm.JobStatus{JobIteration: swarm.Version{Index: job.JobIteration.Index + 1}, LastExecution: s.now}
	}
	s.written(svc, engine.Updated)
	return nil
}

func (s *Swarm) written(svc *service, action engine.EventAction) {
	s.commit(&svc.Meta)
	s.wrote(engine.TypeService, action, svc.ID, svc.Spec.Name)
	svc.due = s.now.Add(reactionDelay)
	s.wakeAt(svc.due)
}

// RemoveService implements engine.Engine.
func (s *Swarm) RemoveService(_ context.Context, id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	svc := s.findService(id)
	if svc == nil {
		return notFound("service", id)
	}
	s.services = slices.DeleteFunc(s.services, func(other *service) bool { return other == svc })
	s.index++
	s.wrote(engine.TypeService, engine.Removed, svc.ID, svc.Spec.Name)
	for _, t := range s.tasksOf(svc) {
		s.desire(t, swarm.TaskStateRemove)
	}
	s.runDue()
	return nil
}

// ReachTasks implements engine.Engine.
func (s *Swarm) ReachTasks(_ context.Context, id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	svc := s.findService(id)
	if svc == nil {
		return engine.NewError(engine.ErrNotFound, "no such task or service: "+id)
	}
	for _, t := range s.tasksOf(svc) {
		if t.NodeID != "" && s.nodeNamed(t.NodeID).dead {
			return engine.NewError(engine.ErrUnknownOutcome, "node "+t.NodeID+" is not available")
		}
	}
	return nil
}

// ServiceLogs implements engine.Engine.
func (s *Swarm) ServiceLogs(_ context.Context, id string, n int) ([]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	svc := s.findService(id)
	if svc == nil {
		return nil, engine.NewError(engine.ErrNotFound, "no such task or service: "+id)
	}
	var lines []string
	for _, t := range s.tasksOf(svc) {
		lines = append(lines, t.log...)
	}
	return lines[max(len(lines)-n, 0):], nil
}

// ReadLogs implements engine.LogReader, for the lines that there are already.
func (s *Swarm) ReadLogs(_ context.Context, id string, options engine.LogOptions, handle func(engine.LogLine)) error {
	lines, err := s.logLines(id, options.Tail)
	for _, line := range lines {
		handle(line)
	}
	return err
}

func (s *Swarm) logLines(id string, tail int) (lines []engine.LogLine, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	svc := s.findService(id)
	if svc == nil {
		return nil, engine.NewError(engine.ErrNotFound, "no such task or service: "+id)
	}
	for _, t := range s.tasksOf(svc) {
		for i, text := range t.log {
			if tail < 0 || i >= len(t.log)-tail {
				lines = append(lines, engine.LogLine{TaskID: t.ID, Time: t.CreatedAt, Text: text})
			}
		}
	}
	return lines, nil
}
