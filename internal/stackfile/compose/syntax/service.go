package syntax

import (
	"regexp"
	"strings"

	"github.com/stackop/stackop/internal/stackfile/tree"
)

// The usual reasons for ignoring a field.
const (
	notInSwarm  = "Swarm has no such setting, so remove it"
	notInAStack = "a stack file cannot set it, so remove it"
	useLimits   = "Swarm has no such setting, so use deploy.resources"
	useNetworks = "services that share a network reach each other by name, so remove it"
	useHardware = "Swarm cannot pass devices to a task, " +
		"so use deploy.resources.reservations.generic_resources or a bind mount"
	noFixedIP = "Swarm gives a task no fixed address, so reach the service by its name"
)

var service = all(nullCommandResets, fields{
	Extension: kept,

	"image":             text,
	"command":           command,
	"entrypoint":        command,
	"environment":       pairs,
	"labels":            pairs,
	"sysctls":           pairs,
	"user":              text,
	"working_dir":       text,
	"hostname":          text,
	"init":              boolean,
	"tty":               boolean,
	"stdin_open":        boolean,
	"read_only":         boolean,
	"isolation":         wordOrDefault("default", "process", "hyperv"),
	"stop_signal":       text,
	"stop_grace_period": duration,
	"restart":           restart,
	"cap_add":           listOf(text),
	"cap_drop":          listOf(text),
	"ulimits":           mapOf(ulimit),
	"healthcheck":       healthcheck,
	"logging":           fields{"driver": text, "options": pairs}.closed,
	"credential_spec": all(fields{
		"config": text, "file": text, "registry": text,
	}.closed, atMostOne("config", "file", "registry")),
	"ports":       ports,
	"networks":    namesOr(attachment),
	"dns":         oneOrList(text),
	"dns_search":  oneOrList(text),
	"extra_hosts": hosts,
	"volumes":     listOf(volumeMount),
	"configs":     listOf(fileMount),
	"secrets":     listOf(fileMount),
	"depends_on":  namesOr(dependency),
	"profiles":    listOf(text),
	"deploy":      deploy,

	"env_file": local(oneOrList(shortFor("path", all(fields{
		"path": text, "required": boolean, "format": word("raw"),
	}.closed, requires("path"))))),
	"label_file": local(oneOrList(shortFor("path", all(fields{"path": text}.closed, requires("path"))))),
	"extends": all(refused("the controllers do not follow extends; "+UseTheCLI),
		shortFor("service", all(fields{"service": text, "file": text}.closed, requires("service")))),

	// These move under deploy.
	"scale":           count,
	"cpus":            cpus,
	"mem_limit":       memory,
	"mem_reservation": memory,
	"pids_limit":      countOrAll,

	"volumes_from": refused("Swarm cannot share a container's mounts; " +
		"declare a volume under the top-level volumes, and mount it in both services"),
	"volume_driver": refused("a service has no volume driver; give the driver under the top-level volumes"),
	"provider":      refused("Swarm runs only images; give the service one"),

	"annotations":         ignored("use labels"),
	"attach":              unneeded,
	"blkio_config":        ignored(notInSwarm),
	"build":               ignored("Swarm builds nothing, so build and push the image first"),
	"cgroup":              ignored(notInSwarm),
	"cgroup_parent":       ignored(notInSwarm),
	"cgroupns_mode":       ignored(notInSwarm),
	"container_name":      ignored("Swarm names the containers, so use a network alias if others need that name"),
	"cpu_count":           ignored(useLimits),
	"cpu_percent":         ignored(useLimits),
	"cpu_period":          ignored(useLimits),
	"cpu_quota":           ignored(useLimits),
	"cpu_rt_period":       ignored(useLimits),
	"cpu_rt_runtime":      ignored(useLimits),
	"cpu_shares":          ignored(useLimits),
	"cpuset":              ignored(useLimits),
	"develop":             unneeded,
	"device_cgroup_rules": ignored(notInSwarm),
	"devices":             ignored(useHardware),
	"dns_opt":             ignored(notInAStack),
	"domainname":          ignored("put the domain in hostname"),
	"expose":              ignored("services that share a network reach all of each other's ports, so remove it"),
	"external_links":      ignored(useNetworks),
	"gpus":                ignored(useHardware),
	"group_add":           ignored("give the group in user, as USER:GROUP"),
	"ipc":                 ignored(notInSwarm),
	"links":               ignored(useNetworks),
	"mac_address":         ignored(notInSwarm),
	"mem_swappiness":      ignored(useLimits),
	"memswap_limit":       ignored(useLimits),
	"models":              ignored(notInSwarm),
	"network_mode":        ignored("for the host's network, join an external network named host"),
	"oom_kill_disable":    ignored(notInSwarm),
	"oom_score_adj": ignored("`docker stack deploy` drops it too, so set it with `docker service update`, " +
		"and list it under x-stackop.ignore"),
	"pid":                ignored(notInSwarm),
	"platform":           ignored("use a placement constraint on node.platform.os or node.platform.arch"),
	"post_start":         ignored("Swarm has no hooks, so run it from the entrypoint"),
	"pre_stop":           ignored("Swarm has no hooks, so handle the stop signal"),
	"privileged":         ignored("Swarm has no privileged tasks, so use cap_add"),
	"pull_policy":        ignored("use x-stackop.images"),
	"pull_refresh_after": ignored("use x-stackop.images"),
	"runtime": ignored("each node uses its default-runtime, " +
		"so set that in daemon.json and place the service there"),
	"security_opt":   ignored(notInAStack),
	"shm_size":       ignored("under volumes, mount type: tmpfs at /dev/shm, with tmpfs.size"),
	"storage_opt":    ignored(notInSwarm),
	"tmpfs":          ignored("under volumes, add a mount of type: tmpfs"),
	"use_api_socket": ignored("bind /var/run/docker.sock under volumes"),
	"userns_mode":    ignored(notInSwarm),
	"uts":            ignored(notInSwarm),
}.closed, moveUnderDeploy)

// nullCommandResets keeps a null command or entrypoint for the merge, in which it stands for the image's own.
func nullCommandResets(p *walk, n *tree.Node) error {
	for _, key := range []string{"command", "entrypoint"} {
		if value := n.Get(key); value.Is(tree.Null) && !p.reduce {
			value.Tag = TagReset
		}
	}
	return nil
}

// moveUnderDeploy gives Docker Compose's own ways of setting limits their meaning in Swarm.
func moveUnderDeploy(p *walk, n *tree.Node) error {
	for _, move := range [][]string{
		{"scale", "deploy", "replicas"},
		{"cpus", "deploy", "resources", "limits", "cpus"},
		{"mem_limit", "deploy", "resources", "limits", "memory"},
		{"mem_reservation", "deploy", "resources", "reservations", "memory"},
		{"pids_limit", "deploy", "resources", "limits", "pids"},
	} {
		value, to := n.Take(move[0]), move[1:]
		switch given := n.Get(to...); {
		case value == nil:
		case given == nil:
			n.Ensure(to[:len(to)-1]...).Set(to[len(to)-1], value)
		case given.Text != value.Text:
			p.warnings.Add(value, "is ignored, as %s is given too; keep one of the two", strings.Join(to, "."))
		}
	}
	return nil
}

var restartWord = regexp.MustCompile(`^(|no|always|unless-stopped|on-failure(:\d{1,9})?)$`)

func restart(p *walk, n *tree.Node) error {
	if n.Is(tree.Bool) && !n.IsTrue() {
		n.SetText("no") // what a YAML 1.1 tool leaves of an unquoted no
	}
	if !p.reduce || n.Parent().Get("deploy", "restart_policy").Is(tree.Mapping) {
		return text(p, n) // Docker reads it only where no file gives a policy
	}
	if !n.Is(tree.String) || !restartWord.MatchString(n.Text) {
		return n.Errorf("is not known; use one of no, always, unless-stopped, on-failure, or deploy.restart_policy")
	}
	return nil
}

var softAndHard = all(fields{"soft": countOrAll, "hard": countOrAll}.closed, requires("soft", "hard"))

func ulimit(p *walk, n *tree.Node) error {
	if n.Kind == tree.Mapping {
		return softAndHard(p, n)
	}
	return countOrAll(p, n)
}

var healthcheck = all(fields{
	"test":           probe,
	"disable":        boolean,
	"interval":       probeDuration,
	"timeout":        probeDuration,
	"retries":        count,
	"start_period":   probeDuration,
	"start_interval": since("1.44", "25", probeDuration),
}.closed, func(p *walk, n *tree.Node) error {
	// Docker refuses the pair, which is how one file turns off another's check.
	if p.reduce && n.Get("disable").IsTrue() {
		n.Take("test")
	}
	return nil
})

var attachment = fields{
	"aliases":        listOf(text),
	"driver_opts":    pairs,
	"ipv4_address":   ignored(noFixedIP),
	"ipv6_address":   ignored(noFixedIP),
	"link_local_ips": ignored(noFixedIP),
	"mac_address":    ignored(noFixedIP),
	"interface_name": ignored(notInSwarm),
	"priority":       ignored(notInSwarm),
	"gw_priority":    ignored(notInSwarm),
}.closed

// Completed is the condition of depends_on that waits for a one-shot.
const Completed = "service_completed_successfully"

var dependency = fields{
	"condition": word("service_started", "service_healthy", Completed),
	"required":  boolean,
	"restart":   ignored("a service restarts only when its own spec changes, so remove it"),
}.closed

func atMostOne(keys ...string) rule {
	return func(_ *walk, n *tree.Node) error {
		var first string
		for _, key := range keys {
			switch {
			case n.Get(key).String() == "":
			case first != "":
				return n.Get(key).Errorf("cannot be given with %s; keep one of the two", first)
			default:
				first = key
			}
		}
		return nil
	}
}
