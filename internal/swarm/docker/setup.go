package docker

import "strings"

// SetupFault is a common reason why no manager can be reached at all.
type SetupFault int

// The faults. NoSetupFault is any other error.
const (
	NoSetupFault SetupFault = iota
	OnWorker
	NotInSwarm
	ManagerLocked
	NoLeader
	SocketDenied
	DaemonDown
	UnknownContext
	ConnectionFailed
)

// setupFaults are known by their text, because neither the engine nor its client gives them a type. The first that
// matches counts.
var setupFaults = []struct {
	text  string
	fault SetupFault
}{
	{"Worker nodes can't be used", OnWorker},
	{"This node is not a swarm manager", NotInSwarm},
	{"needs to be unlocked", ManagerLocked},
	{"The swarm does not have a leader", NoLeader},
	{"permission denied while trying to connect", SocketDenied},
	{"Cannot connect to the Docker daemon", DaemonDown},
	{"unable to resolve docker endpoint", UnknownContext},
	{"error during connect", ConnectionFailed},
}

// SetupFaultOf recognises an error of this package, however it has been wrapped.
func SetupFaultOf(err error) SetupFault {
	for _, known := range setupFaults {
		if strings.Contains(err.Error(), known.text) {
			return known.fault
		}
	}
	return NoSetupFault
}
