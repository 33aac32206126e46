// Package client submits a revision or an action to the controllers, and
// follows it until it has a result. Apart from removing a Source, it changes a
// swarm only by creating configs and secrets. It prints nothing, so a command, a web page and another
// controller can all use it.
//
// To deploy, call RequireController, Submit and then Follower.Revision. For an
// action, call RequireController, SubmitAction and then Follower.Action.
package client

import (
	"k8s.io/utils/clock"

	"github.com/stackop/stackop/internal/swarm/engine"
)

// parallelCalls leaves Swarm's scheduler room, and stays under the 10 logins that sshd lets wait.
const parallelCalls = 8

// Client talks to the controllers of one swarm. It holds no state, and is safe for concurrent use.
type Client struct {
	Engine engine.Engine
	// Clock times the polls, and how long a heartbeat has stood still.
	Clock clock.Clock
	// Parallelism bounds the configs and secrets that are stored at once. The default is 8.
	Parallelism int
}

// New returns a Client that uses the real clock.
func New(e engine.Engine) Client {
	return Client{Engine: e, Clock: clock.RealClock{}}
}
