package compose

import (
	"slices"
	"strings"

	"github.com/stackop/stackop/internal/stackfile/compose/syntax"
	"github.com/stackop/stackop/internal/stackfile/tree"
)

// dependencyGraph is what depends_on says, less missing services and cycles.
type dependencyGraph struct {
	edges map[string][]string
	// awaited holds the services that another expects to run to completion.
	awaited map[string]bool
}

// dependencies walks the services in the order of their names, and leaves out
// each edge that closes a cycle. Swarm itself ignores depends_on, so stacks
// with cycles run today and must not be refused.
func (c *converter) dependencies(services []*tree.Node) dependencyGraph {
	graph := dependencyGraph{edges: map[string][]string{}, awaited: map[string]bool{}}
	byName := make(map[string]*tree.Node, len(services))
	for _, n := range services {
		byName[n.Key] = n
	}
	var path []string
	onPath, visited := map[string]bool{}, map[string]bool{}
	var visit func(n *tree.Node)
	visit = func(n *tree.Node) {
		if visited[n.Key] {
			return
		}
		visited[n.Key], onPath[n.Key], path = true, true, append(path, n.Key)
		for _, edge := range sortedEntries(n.Get("depends_on")) {
			switch required := edge.Get("required"); {
			case byName[edge.Key] == nil:
				if required == nil || required.IsTrue() {
					c.warnings.Add(edge, "is ignored, as the stack has no such service; correct the name, or remove it")
				}
			case onPath[edge.Key]:
				c.warnings.Add(edge, "is ignored, as it closes the cycle %s; remove one of those",
					cycle(path, edge.Key))
			default:
				graph.edges[n.Key] = append(graph.edges[n.Key], edge.Key)
				graph.awaited[edge.Key] = graph.awaited[edge.Key] || edge.Get("condition").String() == syntax.Completed
				visit(byName[edge.Key])
			}
		}
		onPath[n.Key], path = false, path[:len(path)-1]
	}
	for _, n := range services {
		visit(n)
	}
	return graph
}

// cycle spells out the end of path, from start and back to it. Of a long one it gives only the last services.
func cycle(path []string, start string) string {
	const longest = 8
	tail := path[max(len(path)-longest, 0):]
	if i := slices.Index(tail, start); i >= 0 {
		return strings.Join(tail[i:], " > ") + " > " + start
	}
	return start + " > ... > " + strings.Join(tail, " > ") + " > " + start
}
