package compose

import (
	"cmp"
	"strconv"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/stackfile/compose/syntax"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/stackfile/tree"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// rollout lays a service's own rollout over the stack's. n is the service's x-stackop, and may be nil.
func (c *converter) rollout(own v1alpha1.Rollout, n *tree.Node) (v1alpha1.Rollout, error) {
	inherited := c.settings.Rollout.Strategy
	switch {
	case own.Strategy == v1alpha1.StrategyRolling:
		own.Steps = []v1alpha1.Step{} // The stack's steps need a canary.
	case own.Strategy != "":
	case len(own.Steps) > 0 && (inherited == v1alpha1.StrategyRolling || inherited == v1alpha1.StrategyBlueGreen):
		return own, n.Get("rollout", "steps").Errorf(
			"steps need a canary, and the stack's strategy is %s; set strategy: Canary here", inherited)
	case own.Traffic == v1alpha1.TrafficShared && inherited == v1alpha1.StrategyBlueGreen:
		return own, n.Get("rollout", "traffic").Errorf(
			"the stack's strategy is BlueGreen, which shares no traffic; set strategy: Canary here")
	}
	merged := own.Over(c.settings.Rollout).WithDefaults()
	merged = *merged.DeepCopy()
	for _, check := range merged.Checks {
		if request := check.Request(); request != nil {
			request.TokenSecret = c.secretNames[request.TokenSecret]
			request.HeadersSecret = c.secretNames[request.HeadersSecret]
		}
	}
	return merged, nil
}

// secretFields are the fields of a check that name a secret.
var secretFields = []string{"tokenSecret", "headersSecret"}

// checkSecrets finds where a service's own checks name a secret.
func checkSecrets(service *tree.Node) (found []mention) {
	for _, check := range service.Get(manifest.Extension, "rollout", "checks").Children() {
		for _, kind := range check.Children() {
			for _, field := range secretFields {
				if name := kind.Get(field); name.String() != "" {
					found = append(found, mention{use{"secrets", name.Text}, name})
				}
			}
		}
	}
	return found
}

// useStackCheckSecrets notes that the secrets which the stack's own checks name are in use.
func (c *converter) useStackCheckSecrets(declared map[use]bool) error {
	for _, key := range spec.CheckSecrets(c.settings.Rollout) {
		if !declared[use{"secrets", key}] {
			return c.root.Nearest("secrets").Errorf(
				"a check of the stack's rollout names the secret %q, which is not declared; "+
					"add it to the top-level secrets", key)
		}
		c.used[use{"secrets", key}] = true
	}
	return nil
}

// checkPreviewPorts keeps a canary from asking for a port that a service or another canary has.
func checkPreviewPorts(nodes []*tree.Node, services []spec.Service) error {
	owners := map[[2]string]string{}
	for _, n := range nodes {
		for _, port := range n.Get("ports").Children() {
			owners[[2]string{port.Get("published").String(), syntax.Protocol(port)}] = n.Key
		}
	}
	for i, service := range services {
		rollout := service.Rollout
		if rollout.Preview == nil || rollout.Strategy == v1alpha1.StrategyRolling || service.DeclaredOneShot() {
			continue
		}
		for _, port := range rollout.Preview.Ports {
			key := [2]string{strconv.Itoa(port.Published), cmp.Or(port.Protocol, "tcp")}
			if owner := owners[key]; owner != "" && port.Published != 0 {
				return nodes[i].Nearest(manifest.Extension, "rollout", "preview", "ports").Errorf(
					"the preview port %s/%s is published by %s too; give each service's preview a port of its own",
					key[0], key[1], owner)
			}
			owners[key] = "the canary of " + service.Name
		}
	}
	return nil
}
