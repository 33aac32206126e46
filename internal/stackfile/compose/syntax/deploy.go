package syntax

import (
	"regexp"
	"strings"

	"github.com/stackop/stackop/internal/stackfile/tree"
)

var deploy = fields{
	"mode":            word("replicated", "global", "replicated-job", "global-job"),
	"replicas":        count,
	"endpoint_mode":   word("vip", "dnsrr"),
	"labels":          pairs,
	"update_config":   updateConfig,
	"rollback_config": updateConfig,
	"restart_policy": fields{
		"condition":    word("none", "on-failure", "any"),
		"delay":        duration,
		"max_attempts": count,
		"window":       duration,
	}.closed,
	"resources": fields{
		"limits": fields{"cpus": cpus, "memory": memory, "pids": countOrAll}.closed,
		"reservations": fields{
			"cpus":              cpus,
			"memory":            memory,
			"generic_resources": listOf(genericResource),
			"devices":           ignored(useHardware),
		}.closed,
	}.closed,
	"placement": fields{
		"constraints":           listOf(all(text, constraint)),
		"preferences":           listOf(all(fields{"spread": text}.closed, requires("spread"))),
		"max_replicas_per_node": count,
	}.closed,
}.closed

var updateConfig = fields{
	"parallelism":       count,
	"delay":             duration,
	"monitor":           duration,
	"failure_action":    word("pause", "continue", "rollback"),
	"max_failure_ratio": ratio,
	"order":             word("stop-first", "start-first"),
}.closed

var genericResource = all(fields{
	"discrete_resource_spec": all(fields{"kind": text, "value": count}.closed, requires("kind")),
}.closed, requires("discrete_resource_spec"))

// comparison is the outline of what the scheduler takes. The scheduler itself decides which characters are allowed.
var comparison = regexp.MustCompile(`^[a-zA-Z_][\w.-]+\s*[=!]=\s*[^=\s]`)

func constraint(_ *walk, n *tree.Node) error {
	if !comparison.MatchString(strings.TrimSpace(n.Text)) {
		return n.Errorf("%q is not a constraint; write it like node.role == manager, with == or != and a value", n.Text)
	}
	return nil
}
