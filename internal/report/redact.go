package report

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/controllers/stack/load"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/stackfile/bundle"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

// shortestRedacted is the length from which a value is hidden wherever it stands.
// A shorter one, such as true or 8080, would match ordinary words and numbers.
const shortestRedacted = 6

// redactor hides a stack's environment values where they turn up outside `environment`: in a log line,
// a command or a config's file. It is for readers who, unlike a user of the CLI, cannot inspect the service.
type redactor struct{ replacer *strings.Replacer }

// redactorOf knows the values of a stack's services, of their tasks and of its Records.
func redactorOf(snap *snapshot.Stack) redactor {
	var entries, public []string
	add := func(name string, container *swarm.ContainerSpec) {
		if container != nil {
			entries, public = append(entries, container.Env...), append(public, name, container.Image)
		}
	}
	for name, service := range snap.Services {
		add(name, service.Spec.TaskTemplate.ContainerSpec)
		for _, task := range service.Tasks {
			add(name, task.Spec.ContainerSpec)
		}
	}
	for _, record := range snap.Records {
		for _, service := range cmp.Or(record.Stack, &spec.Stack{}).Services {
			add(service.Spec.Name, service.Spec.TaskTemplate.ContainerSpec)
		}
	}
	// A revision that never started has no Record.
	for _, revision := range snap.Revisions {
		if _, recorded := snap.Records[revision.Status().Record]; recorded {
			continue
		}
		if compiled, err := load.Compile(revision.Spec.Data, revision.Spec.Labels, ""); err == nil {
			for _, service := range compiled.Services {
				add(service.Spec.Name, service.Spec.TaskTemplate.ContainerSpec)
			}
		}
	}
	return newRedactor(text.Distinct(entries), strings.Join(text.Distinct(public), "\n"))
}

// newRedactor takes entries as NAME=VALUE. A value that is part of public, such as a service's name, is no secret.
func newRedactor(entries []string, public string) redactor {
	hidden := map[string]string{}
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		if value != "" {
			hidden[entry] = name + "=" + bundle.Hidden
		}
		// A log has a value of several lines one at a time, and a difference has it quoted.
		quoted := strconv.Quote(value)
		for _, part := range append(strings.Split(value, "\n"), quoted[1:len(quoted)-1]) {
			if part = strings.TrimSpace(part); len(part) >= shortestRedacted && !strings.Contains(public, part) {
				hidden[part] = bundle.Hidden
			}
		}
	}
	var pairs []string
	longestFirst := func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b)) }
	for _, value := range slices.SortedFunc(maps.Keys(hidden), longestFirst) {
		pairs = append(pairs, value, hidden[value])
	}
	return redactor{strings.NewReplacer(pairs...)}
}

var (
	urlPassword = regexp.MustCompile(`(://[^/\s:@]*:)[^/\s]+@`)
	// A fault in a variable's line may be that its value was taken for a name, which the message then has.
	aboutVariable = regexp.MustCompile(`(\bline \d+: \S*\b(?:environment|variables)\.\w*).*`)
)

// hide returns s without the values, and without the password of any URL.
func (r redactor) hide(s string) string { return RedactMessage(r.replacer.Replace(s)) }

// RedactMessage is for what the controllers wrote, which quotes a value only by mishap.
func RedactMessage(message string) string {
	message = aboutVariable.ReplaceAllString(message,
		"$1: the rest could quote a value, and is shown only on the command line")
	return urlPassword.ReplaceAllString(message, "${1}"+bundle.Hidden+"@")
}

// RedactedDiffOf is DiffOf, with no environment value anywhere.
func RedactedDiffOf(ctx context.Context, e engine.Engine, snap *snapshot.Stack, from, to int) (Diff, error) {
	diff, err := DiffOf(ctx, e, snap, from, to, false)
	r := redactorOf(snap)
	r.differences(diff.Settings)
	for _, service := range diff.Services {
		r.differences(service.Differences)
	}
	r.configs(diff.ConfigChanges)
	return diff, err
}

// RedactedPlan is Concealed, with no environment value anywhere. It changes p's lists.
func RedactedPlan(p Plan, snap *snapshot.Stack) Plan {
	p, r := Concealed(p), redactorOf(snap)
	for _, change := range p.Changes {
		r.differences(change.Differences)
	}
	r.configs(p.ConfigChanges)
	return p
}

func (r redactor) differences(differences []spec.Difference) {
	for i, d := range differences {
		differences[i].From, differences[i].To = r.hide(d.From), r.hide(d.To)
	}
}

func (r redactor) configs(changes []ConfigChange) {
	for _, change := range changes {
		for i, line := range change.Lines {
			change.Lines[i] = r.hide(line)
		}
	}
}
