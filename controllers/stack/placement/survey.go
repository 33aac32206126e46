package placement

import (
	"slices"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/claim"
	"github.com/stackop/stackop/controllers/stack/traffic"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/text"
)

// Question says how much of the whole swarm must be read. Each includes the one before.
type Question int

// The questions.
const (
	AskNothing Question = iota
	// AskPorts needs every service. It also asks for their routes.
	AskPorts
	// AskRoom needs every task too.
	AskRoom
)

// Survey is what the services of all stacks have taken.
type Survey struct {
	Answers Question
	// Occupants are the tasks that are meant to stay.
	Occupants []Occupant
	Proxies   traffic.Survey

	publishers map[claim.Claim][]publisher
	stacks     map[string]string
}

type publisher struct {
	service  string
	hostMode bool
}

// NewSurvey sums up all of a swarm's services and tasks.
func NewSurvey(answers Question, services []swarm.Service, tasks []swarm.Task) Survey {
	s := Survey{Answers: answers, Proxies: traffic.NewSurvey(services), publishers: map[claim.Claim][]publisher{}}
	s.stacks = make(map[string]string, len(services))
	byID := make(map[string]*swarm.Service, len(services))
	for i := range services {
		service := &services[i]
		byID[service.ID], s.stacks[service.Spec.Name] = service, service.Spec.Labels[v1alpha1.LabelNamespace]
		ports := service.Endpoint.Ports // These include the ones that Swarm has picked.
		if endpoint := service.Spec.EndpointSpec; endpoint != nil {
			ports = slices.Concat(ports, endpoint.Ports)
		}
		for _, port := range ports {
			if c := claim.OfPort(port); port.PublishedPort != 0 {
				s.publishers[c] = append(s.publishers[c], publisher{service.Spec.Name, IsHostMode(port)})
			}
		}
	}
	for _, raw := range tasks {
		service, task := byID[raw.ServiceID], observed.Task{Task: raw}
		if service != nil && task.NodeID != "" && task.Wanted() && !task.Ended() {
			s.Occupants = append(s.Occupants,
				Occupant{service.Spec.Name, task.NodeID, DemandOf(task.Spec, service.Spec.EndpointSpec)})
		}
	}
	return s
}

// Rivals names the services beside which the engine refuses a port, sorted. Only host-mode ports can be shared.
func (s Survey) Rivals(port swarm.PortConfig) []string {
	var rivals []string
	for _, other := range s.publishers[claim.OfPort(port)] {
		if !other.hostMode || !IsHostMode(port) {
			rivals = append(rivals, other.service)
		}
	}
	return text.Distinct(rivals)
}

// StackOf names the stack in whose namespace a service is, or is empty.
func (s Survey) StackOf(service string) string { return s.stacks[service] }
