// Package contract states what the controllers expect of a swarm, as one suite
// that runs against both test/model and a real engine. A behaviour that the
// simulation depends on belongs here, so that the model cannot drift from Swarm.
package contract
