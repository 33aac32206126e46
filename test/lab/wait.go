package lab

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/observed"
)

// Patience is how long Eventually waits. It is generous, because only a
// failing test waits so long. STACKOP_PATIENCE shortens that while debugging.
var Patience = func() time.Duration {
	chosen, _ := time.ParseDuration(os.Getenv("STACKOP_PATIENCE"))
	return cmp.Or(chosen, 3*time.Minute)
}()

const (
	pollInterval = 200 * time.Millisecond
	dumpLines    = 40
)

// Eventually waits until check returns nil. It ends the test with check's last error after Patience.
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	Within(t, Patience, what, check)
}

// Within is Eventually with a limit of its own.
func Within(t testing.TB, limit time.Duration, what string, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(limit); ; time.Sleep(pollInterval) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waited %s until %s: %v", limit, what, err)
		}
	}
}

// Throughout ends the test if check returns an error at any time during period.
func Throughout(t testing.TB, period time.Duration, what string, check func() error) {
	t.Helper()
	for start := time.Now(); ; time.Sleep(pollInterval) {
		if err := check(); err != nil {
			t.Fatalf("after %s it was no longer true that %s: %v", time.Since(start).Round(time.Millisecond), what, err)
		}
		if time.Since(start) > period {
			return
		}
	}
}

// DumpOnFailure logs what the swarm knows of a stack, if the test fails.
// Call it after registering the stack's removal, since cleanups run in reverse.
func (l *Lab) DumpOnFailure(t testing.TB, stack string) {
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(l.Dump(t, stack))
		}
	})
}

// Dump describes a stack: its configs' labels, its tasks, and the controllers' log lines that name it.
func (l *Lab) Dump(t testing.TB, stack string) string {
	var dump strings.Builder
	fmt.Fprintf(&dump, "--- configs of %s\n", stack)
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute) // t.Context has ended before a cleanup
	defer cancel()
	configs, err := l.Engine(t).Configs(ctx, engine.Filter{Labels: []string{v1alpha1.LabelStack + "=" + stack}})
	if err != nil {
		fmt.Fprintln(&dump, err)
	}
	for _, config := range configs {
		fmt.Fprintln(&dump, config.Spec.Name)
		for _, key := range slices.Sorted(maps.Keys(config.Spec.Labels)) {
			if key != v1alpha1.LabelStack && key != v1alpha1.LabelFormat {
				fmt.Fprintf(&dump, "    %s=%.20000s\n", key, config.Spec.Labels[key])
			}
		}
	}

	fmt.Fprintln(&dump, "--- tasks")
	services := strings.Fields(l.Docker("service", "ls", "-q", "-f", "name="+stack+"_").Stdout)
	if len(services) > 0 {
		const columns = "{{.Name}} {{.ID}} {{.Node}} {{.DesiredState}}/{{.CurrentState}} {{printf \"%.40s\" .Image}} {{.Error}}"
		dump.WriteString(l.Docker(append([]string{"service", "ps", "--no-trunc", "--format", columns}, services...)...).Output())
	}
	tasks, _ := l.Engine(t).Tasks(ctx, engine.Filter{NamePrefixes: []string{stack + "_"}})
	for _, task := range tasks {
		if (observed.Task{Task: task}).LacksPID() {
			fmt.Fprintln(&dump, task.ID, "reads as running with no PID")
		}
	}

	if strings.Contains(dump.String(), "Pool overlaps") {
		dump.WriteString(l.dumpNetworks())
	}

	fmt.Fprintln(&dump, "--- controllers")
	lines := slices.DeleteFunc(strings.Split(l.ControllerLogs(), "\n"), func(line string) bool {
		return !strings.Contains(line, stack) && !strings.Contains(line, "panic")
	})
	slices.Sort(lines)
	dump.WriteString(tail(strings.Join(lines, "\n"), dumpLines))
	return dump.String()
}

// dumpNetworks shows what holds a subnet. Only a node's own engine knows of a removed network that it has kept.
func (l *Lab) dumpNetworks() string {
	const columns = "{{.Name}} {{range .IPAM.Config}}{{.Subnet}}{{end}}{{range .Containers}} {{.Name}}{{end}}"
	var dump strings.Builder
	for _, node := range l.Nodes {
		fmt.Fprintln(&dump, "--- networks of", node.Name)
		ids := strings.Fields(node.Docker("network", "ls", "-q").Stdout)
		dump.WriteString(node.Docker(append([]string{"network", "inspect", "--format", columns}, ids...)...).Output())
	}
	return dump.String()
}

func tail(text string, n int) string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	return strings.Join(lines[max(len(lines)-n, 0):], "\n")
}
