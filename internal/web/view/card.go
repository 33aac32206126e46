package view

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/report/describe"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

// mostChips bounds the nodes that are drawn for one version.
const mostChips = 24

// Card is one service.
type Card struct {
	report.Service
	Badge  Badge
	Detail string
	// Versions has the stable tasks, and then the canary's.
	Versions []Version
	Bars     []Bar
	Checks   []v1alpha1.CheckStatus
	Previews []Preview
	// LastFailure is how an earlier canary of this rollout failed.
	LastFailure string
	Offers      []Offer
}

// Version is the tasks of one role and one image.
type Version struct {
	// Role is Stable, Canary, or for a one-shot Run.
	Role   string
	Canary bool
	Image  string
	Chips  []Chip
	More   int
	Errors []string
}

// Chip is the tasks of a version that are on one node, in one state.
type Chip struct {
	Tone  describe.Tone
	Node  string
	State swarm.TaskState
	Count int
}

// Bar is a part of a whole.
type Bar struct {
	Label, Text string
	Part, Whole int
}

// Preview is a way to reach a canary. URL is empty for one that a link cannot take, such as a header.
type Preview struct{ Text, URL string }

// cardOf takes nil for services that have not been read.
func cardOf(h StackHeader, s report.Service, services *snapshot.Index) Card {
	state, detail := describe.StateAndDetail(s)
	card := Card{
		Service: s, Badge: Badge{describe.ServiceTone(s), cmp.Or(inWords(state), "Waiting")}, Detail: detail,
		Versions: versionsOf(s.Live),
	}
	switch c := s.Change; {
	case c == nil:
	case c.Bake != nil:
		card.Bars, card.Checks = timeBar("Bake", c.Bake.BakedSeconds, c.Bake.BakeSeconds), c.Bake.Checks
	case c.Canary != nil && c.Stage == v1alpha1.StageTrial:
		card.Bars = append(timeBar("Soak", c.Canary.SoakedSeconds, c.Canary.SoakSeconds), trafficBar(c.Canary)...)
		card.Checks, card.LastFailure = c.Canary.Checks, c.Canary.LastFailure
		for _, way := range c.Canary.Preview {
			card.Previews = append(card.Previews, Preview{way, previewURL(way, s.Name, services)})
		}
	case c.Canary != nil && c.Stage == v1alpha1.StageFailed:
		card.Checks = c.Canary.Checks
	}
	if h.mayAct() && !s.Removing {
		card.Offers = offersFor(h, s, services)
	}
	return card
}

func offersFor(h StackHeader, s report.Service, services *snapshot.Index) (offers []Offer) {
	if s.Held {
		return []Offer{h.offer("Release", v1alpha1.VerbRelease, "service", s.Name)}
	}
	if s.Live != nil && s.Run == "" {
		if live := services.Live(s.Name); live != nil && live.Spec.Mode.Replicated != nil {
			count := strconv.Itoa(spec.Replicas(live.Spec))
			offers = append(offers, h.offer("Scale", v1alpha1.VerbScale, "service", s.Name, "replicas", count))
		}
	}
	return append(offers, h.offer("Hold", v1alpha1.VerbHold, "service", s.Name))
}

func versionsOf(live *report.Live) (versions []Version) {
	if live == nil {
		return nil
	}
	if live.Image != "" && !slices.ContainsFunc(live.Tasks, func(t report.Task) bool { return !t.Canary }) {
		versions = []Version{{Image: live.Image}}
	}
	for _, task := range live.Tasks {
		isItsVersion := func(v Version) bool { return v.Canary == task.Canary && v.Image == task.Image }
		i := slices.IndexFunc(versions, isItsVersion)
		if i < 0 {
			i, versions = len(versions), append(versions, Version{Canary: task.Canary, Image: task.Image})
		}
		versions[i].add(task)
	}
	for i, version := range versions {
		versions[i].Role = cmp.Or(text.When(version.Canary, "Canary"), text.When(live.Run != "", "Run"), "Stable")
		if len(version.Chips) > mostChips {
			slices.SortStableFunc(version.Chips, func(a, b Chip) int {
				return firstIf(a.Tone != describe.Good, b.Tone != describe.Good)
			})
			versions[i].Chips, versions[i].More = version.Chips[:mostChips], len(version.Chips)-mostChips
		}
	}
	return versions
}

func (v *Version) add(task report.Task) {
	const mostErrors = 3
	i := slices.IndexFunc(v.Chips, func(c Chip) bool { return c.Node == task.Node && c.State == task.State })
	if i < 0 {
		i = len(v.Chips)
		v.Chips = append(v.Chips, Chip{Tone: describe.TaskTone(task), Node: task.Node, State: task.State})
	}
	v.Chips[i].Count++
	if task.Error != "" && !slices.Contains(v.Errors, task.Error) && len(v.Errors) < mostErrors {
		v.Errors = append(v.Errors, task.Error)
	}
}

// timeBar is empty while the whole is not known.
func timeBar(label string, elapsed, whole int) []Bar {
	if whole <= 0 {
		return nil
	}
	shown := func(seconds int) string {
		return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace((time.Duration(seconds) * time.Second).String())
	}
	return []Bar{{label, shown(elapsed) + " of " + shown(whole), elapsed, whole}}
}

// trafficBar has what the proxy was asked for. Nothing here knows where the requests went.
func trafficBar(canary *report.Canary) []Bar {
	share := canary.Weight
	if canary.Switched {
		share = 100
	}
	if share == 0 {
		return nil
	}
	return []Bar{{"Traffic", fmt.Sprintf("%d%% canary, %d%% stable", share, 100-share), share, 100}}
}

// previewURL reaches a port at the address of a node that runs the canary, which also serves for the routing mesh.
func previewURL(way, service string, services *snapshot.Index) string {
	host, port, node := store.PreviewAddress(way)
	if host != "" {
		return "//" + host + "/"
	}
	if port == "" || services == nil {
		return ""
	}
	for _, sibling := range services.Siblings[service] {
		for _, task := range sibling.Tasks {
			if address := addressOf(task.Node.Details); address != "" && (node == "" || node == task.Node.Name) {
				return "http://" + net.JoinHostPort(address, port) + "/"
			}
		}
	}
	return ""
}

func addressOf(node *swarm.Node) string {
	if node == nil {
		return ""
	}
	// A manager can report 0.0.0.0 of itself.
	advertised, _, _ := net.SplitHostPort(cmp.Or(node.ManagerStatus, &swarm.ManagerStatus{}).Addr)
	for _, candidate := range []string{node.Status.Addr, advertised} {
		if address, err := netip.ParseAddr(candidate); err == nil && !address.IsUnspecified() {
			return address.String()
		}
	}
	return ""
}
