// Package model is a swarm in memory: a store with Raft versions, the
// orchestrators, the updater, the scheduler and the agents, on a clock that
// moves only when told to. The same calls always give the same results.
//
// A [Swarm] is an engine.Engine and a clock.PassiveClock. test/contract holds it
// to what real engines do.
//
//	s := model.New(model.Options{Managers: 3})
//	s.Push("app:1")
//	s.Push("app:2", "MODE=crash-later", "AFTER=20s")
//	// ... hand s to the code under test, then:
//	s.Advance(time.Second)
//	writes := s.Writes()
//
// # What a task does
//
// Every image is the lab's probe. Its variables come from the service's
// environment, or else from [Swarm.Push].
//
//	(none)            runs, and is healthy
//	MODE=crash        exits 1 at once
//	MODE=crash-later  exits 1 after AFTER, such as AFTER=20s
//	MODE=job          exits 0 after AFTER
//	MODE=unhealthy    never passes its health check, if the service has one
//	MODE=errors       is healthy, but fails an http check of any path but /healthz
//	DRAIN=8s          goes on for so long after its stop signal
//
// A task whose image was neither pushed nor loaded is rejected. stackop's own
// http and prometheus checks run too, from an image that must be there like any
// other: see [Swarm.Load] and [Swarm.SetMetric].
//
// A task is running about 0.5 s after its service is written, or one health
// check interval later. It exits 0.3 s after it is told to, or 2.3 s if it is on
// a network. A task that exits 0 before it is healthy can read as running for a
// moment: see [Options.RunningAfterExit].
//
// # What can happen to the swarm
//
// See [Swarm.KillTask], [Swarm.SetAvailability], [Swarm.KillNode],
// [Swarm.StartNode], [Swarm.ChangeLeader] and [Swarm.SetRegistryDown]. Every
// call is answered at once and from the present state: to delay one or to make
// it stale, wrap the Swarm and use [Swarm.Snapshot].
package model
