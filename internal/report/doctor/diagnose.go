package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/swarm"
	"github.com/docker/docker/api/types/versions"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/lease"
	"github.com/stackop/stackop/internal/text"
)

// findings collects what one check finds.
type findings []Finding

func (f *findings) add(level Level, message, fix string) {
	*f = append(*f, Finding{Level: level, Message: message, Fix: fix})
}

// orFine adds an ok finding with this message, if there is no other finding.
func (f findings) orFine(message string) findings {
	if len(f) == 0 {
		f.add(Fine, message, "")
	}
	return f
}

// Diagnose runs the checks in order. Where the engine or the quorum is broken it stops, since
// nothing else could be read.
func Diagnose(facts Facts) []Finding {
	var all []Finding
	for _, check := range []struct {
		name  string
		run   func(Facts) findings
		fatal bool
	}{
		{"engine", checkEngine, !facts.Info.Manager},
		{"quorum", checkQuorum, facts.QuorumError != ""},
		{"controllers", checkControllers, false},
		{"notifications", checkNotifications, false},
		{"logins", checkLogins, false},
		{"leases", checkLeases, false},
		{"canaries", checkSiblings, false},
		{"stacks", checkStacks, false},
		{"sources", checkSources, false},
		{"images", func(facts Facts) findings { return checkFollowedImages(facts.Follows) }, false},
	} {
		for _, finding := range check.run(facts) {
			finding.Check = check.name
			all = append(all, finding)
		}
		if check.fatal {
			break
		}
	}
	return all
}

func checkEngine(facts Facts) (found findings) {
	info := facts.Info
	if versions.LessThan(info.APIVersion, engine.OldestAPI) {
		found.add(Problem, fmt.Sprintf("Docker Engine %s (API %s) is too old", info.Version, info.APIVersion),
			"upgrade to Docker Engine 20.10 or newer")
	}
	switch {
	case !info.InSwarm:
		found.add(Problem, "this engine is not in a swarm",
			"run `docker swarm init`, or point DOCKER_HOST at a manager")
	case !info.Manager:
		found.add(Problem, "this node is a worker, or a manager that is locked",
			"run stackop on a manager, point DOCKER_HOST at one, or run `docker swarm unlock`")
	}
	return found.orFine(fmt.Sprintf("Docker Engine %s (API %s), on a manager", info.Version, info.APIVersion))
}

func checkQuorum(facts Facts) (found findings) {
	if facts.QuorumError != "" {
		found.add(Problem, "the swarm does not answer: "+facts.QuorumError,
			"bring more than half of the managers back; "+
				"as a last resort, run `docker swarm init --force-new-cluster` on one")
		return found
	}
	managers := 0
	for _, node := range facts.Nodes {
		name := node.Description.Hostname
		if node.ManagerStatus != nil {
			managers++
		}
		switch {
		case node.ManagerStatus != nil && node.ManagerStatus.Reachability != swarm.ReachabilityReachable:
			found.add(Warning, "the manager "+name+" is unreachable", "start it, or run `docker node demote "+name+"`")
		case node.Status.State == swarm.NodeStateDown:
			found.add(Warning, "the node "+name+" is down", "start it, or run `docker node rm "+name+"`")
		}
	}
	if managers == 2 {
		found.add(Warning, "with 2 managers, losing either one loses the quorum",
			"add a third with `docker node promote NODE`")
	}
	return found.orFine(text.Count(managers, "manager") + ", with a leader")
}

func checkControllers(facts Facts) (found findings) {
	wanted, service := 0, ""
	for _, s := range facts.Services {
		if s.Spec.Labels[v1alpha1.LabelRole] == string(v1alpha1.RoleController) {
			service = s.Spec.Name
			if mode := s.Spec.Mode.Replicated; mode != nil && mode.Replicas != nil {
				wanted += int(*mode.Replicas)
			}
		}
	}
	seeTasks := fmt.Sprintf("see `docker service ps --no-trunc %[1]s` and `docker service logs %[1]s`", service)
	switch beating := len(facts.Beating); {
	case beating == 0 && service == "":
		found.add(Problem, "no controller is installed", "run `stackop install`")
	case beating == 0 && wanted == 0:
		found.add(Problem, "no controller runs", "run `docker service scale "+service+"=1`")
	case beating == 0:
		found.add(Problem, "no controller has a heartbeat"+lastError(facts.ControllerTasks), seeTasks)
	case beating < wanted:
		found.add(Warning, fmt.Sprintf("%d of %d controllers have a heartbeat%s",
			beating, wanted, lastError(facts.ControllerTasks)), seeTasks)
	}

	var nodes, releases []string
	for _, replica := range facts.Beating {
		nodes, releases = append(nodes, replica.Node), append(releases, replica.Version)
	}
	nodes, releases = text.Distinct(nodes), text.Distinct(releases)
	if slices.ContainsFunc(releases, func(release string) bool { return release != facts.Version }) {
		found.add(Warning, fmt.Sprintf("the controllers are %s, and this program is %s",
			strings.Join(releases, " and "), facts.Version),
			"run `stackop install` from the newer release")
	}
	isOtherManager := func(n swarm.Node) bool { return n.ManagerStatus != nil && n.Description.Hostname != nodes[0] }
	if len(nodes) == 1 && slices.ContainsFunc(facts.Nodes, isOtherManager) {
		found.add(Warning, "every controller is on "+nodes[0]+", so rollouts stop while it is down",
			"run `stackop install --replicas 3 --push REGISTRY/stackop`")
	}
	return found.orFine(fmt.Sprintf("%s with a heartbeat, on %s",
		text.Count(len(facts.Beating), "controller"), cmp.Or(text.List(nodes), "an unnamed node")))
}

func lastError(tasks []swarm.Task) string {
	var last swarm.TaskStatus
	for _, task := range tasks {
		if task.Status.Err != "" && !task.Status.Timestamp.Before(last.Timestamp) {
			last = task.Status
		}
	}
	if last.Err == "" {
		return ""
	}
	return ": " + last.Err
}

func checkLeases(facts Facts) (found findings) {
	fix := "a live controller takes it over within 20s; if it stays, " +
		"run `docker service update --force " + v1alpha1.ControllerService + "`"
	if len(facts.Beating) == 0 {
		fix = "bring a controller back, which takes it over"
	}
	for _, stack := range slices.Sorted(maps.Keys(facts.Leases)) {
		table, status := facts.Leases[stack], facts.Statuses[stack]
		// A lease whose holder has gone is free, and matters only while there is work to do.
		busy := status != nil && (status.Phase.InFlight() || status.Phase == v1alpha1.PhaseDeleting)
		for _, holder := range table.Controllers() {
			is := func(replica lease.Replica) bool { return replica.ID == holder }
			if slices.ContainsFunc(facts.Silent, is) || (busy && !slices.ContainsFunc(facts.Beating, is)) {
				found.add(Problem,
					fmt.Sprintf("%s is leased to the controller %s, which has no heartbeat", stack, holder), fix)
			}
		}
		if held := table.Held(); len(held) > 0 {
			what := text.List(held)
			if held[0] == v1alpha1.HoldAll {
				what = "every service"
			}
			found.add(Warning, fmt.Sprintf("a person holds %s of %s, so no revision can change it", what, stack),
				"run `stackop release "+stack+"` once the fix is in the manifest")
		}
	}
	return found.orFine("none is stuck")
}

func checkSiblings(facts Facts) (found findings) {
	for _, service := range facts.Services {
		id, ok := sibling.Of(service.Spec)
		if !ok {
			continue
		}
		name, status := service.Spec.Name, facts.Statuses[id.Stack]
		switch {
		case status != nil && (status.Phase.InFlight() || status.Phase == v1alpha1.PhaseDeleting):
		case status != nil && hasFailed(status, id.Service):
			if id.Role == v1alpha1.RoleCanary {
				found.add(Warning,
					fmt.Sprintf("%s failed, and is kept, stopped, so that `docker service logs %[1]s` shows why", name),
					"apply a new revision, or run `stackop retry "+id.Stack+"`")
			}
		default:
			found.add(Warning, fmt.Sprintf("%s is a %s that no rollout needs", name, id.Role),
				"run `docker service rm "+name+"`")
		}
	}
	return found.orFine("none is left over")
}

func hasFailed(status *v1alpha1.StackStatus, service string) bool {
	own := status.Services[service]
	return status.Phase == v1alpha1.PhaseFailed || (own != nil && own.Change != nil)
}
