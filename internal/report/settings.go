package report

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

// settings are what a manifest says beside its services' specs, by their paths in a Compose file.
type settings map[string]string

func stackSettings(stack *spec.Stack) settings {
	all := settings{
		"x-stackop.adopt": strconv.FormatBool(stack.Adopt), "x-stackop.prune": strconv.FormatBool(stack.Prune),
		"x-stackop.drift": string(stack.Drift), "x-stackop.historyLimit": strconv.Itoa(stack.HistoryLimit),
	}
	for _, network := range stack.Networks {
		encoded, _ := json.Marshal(network.Options) // It was decoded from JSON, or is about to be stored so.
		all.add("networks."+network.Name, encoded)
	}
	return all
}

func serviceSettings(service *spec.Service) settings {
	all := settings{"depends_on": strings.Join(service.DependsOn, ", ")}
	encoded, _ := json.Marshal(service.ServiceSettings)
	all.add("x-stackop", encoded)
	return all
}

// add takes a JSON value apart, down to its scalars.
func (s settings) add(path string, value json.RawMessage) {
	var (
		object map[string]json.RawMessage
		list   []json.RawMessage
		text   string
	)
	switch {
	case json.Unmarshal(value, &object) == nil:
		for key, entry := range object {
			s.add(path+"."+key, entry)
		}
	case json.Unmarshal(value, &list) == nil:
		for i, item := range list {
			s.add(fmt.Sprintf("%s[%d]", path, i), item)
		}
	case json.Unmarshal(value, &text) == nil:
		s[path] = text
	case string(value) != "false":
		s[path] = string(value)
	}
}

func compareSettings(from, to settings) (differences []spec.Difference) {
	for _, path := range text.Distinct(slices.AppendSeq(slices.Collect(maps.Keys(from)), maps.Keys(to))) {
		if from[path] != to[path] {
			differences = append(differences, spec.Difference{
				Field: path, From: from[path], To: to[path], Sensitive: strings.Contains(path, ".headers."),
			})
		}
	}
	return differences
}
