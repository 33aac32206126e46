package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/swarm"
	"k8s.io/utils/ptr"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/text"
	"github.com/stackop/stackop/internal/web/access"
)

// The variables that tell the page who may act, and under which names it answers. Each is a list with commas.
const (
	EnvUIOperators = "STACKOP_UI_OPERATORS"
	EnvUIHostNames = "STACKOP_UI_HOSTNAMES"
)

const (
	uiPort      = 8080
	usersTarget = "ui-users"
	// uiMemory keeps a fault in the page from starving the manager that it shares with a controller.
	uiMemory = 512 << 20
)

// UIOptions say how to run the team's page. What they leave nil or empty, an upgrade keeps.
type UIOptions struct {
	// UsersSecret names an existing secret, which is an htpasswd file. The first install of the page needs it.
	UsersSecret          string
	Operators, HostNames []string
	// Network is an existing one to join. Port is published, unless it is 0.
	Network string
	Port    *uint32
	Remove  bool
}

func (o UIOptions) setsAnything() bool {
	return o.UsersSecret != "" || o.Operators != nil || o.HostNames != nil || o.Network != "" || o.Port != nil
}

func (o UIOptions) validate() error {
	if o.Remove && o.setsAnything() {
		return errors.New("--no-ui removes the page, so it takes no --ui- flag")
	}
	for _, name := range o.Operators {
		isTemplate := strings.Contains(name, "{{") // Swarm would expand it.
		if isTemplate || strings.ContainsAny(name, ":,") || text.Line(name) != strings.TrimSpace(name) {
			return fmt.Errorf("--ui-operators: %q is not a user's name", name)
		}
	}
	if err := access.ValidateHostNames(o.HostNames); err != nil {
		return fmt.Errorf("--ui-hostname: %w", err)
	}
	return nil
}

// wantedUI is our part of the page's service.
type wantedUI struct {
	UIOptions
	users     []*swarm.SecretReference
	networkID string
}

// prepareUI checks what the options name. It returns nil if there is to be no page.
func (in *installer) prepareUI(ctx context.Context) (*wantedUI, error) {
	live, err := uiService.find(ctx, in.engine)
	switch {
	case in.UI.Remove, !in.UI.setsAnything() && errors.Is(err, errNotOurs):
		return nil, nil
	case err != nil:
		return nil, err
	case live == nil && in.UI.UsersSecret == "" && in.UI.setsAnything():
		return nil, errors.New("the page is not installed, and lets in only its users: add --ui-users-secret NAME")
	case live == nil && in.UI.UsersSecret == "":
		return nil, nil
	}
	page := &wantedUI{UIOptions: in.UI}
	if page.UsersSecret != "" {
		id, err := in.findSecret(ctx, page.UsersSecret)
		if err != nil {
			return nil, err
		}
		page.users = []*swarm.SecretReference{secretAt(usersTarget, page.UsersSecret, id)}
	}
	page.networkID, err = in.findNetwork(ctx, page.Network)
	return page, err
}

// applyTo is wanted.applyTo for the page. It gets the controllers' image, and none of their secrets.
func (page wantedUI) applyTo(live swarm.ServiceSpec, w wanted) swarm.ServiceSpec {
	spec := live
	spec.Name, spec.Labels = uiService.name, map[string]string{v1alpha1.LabelRole: string(uiService.role)}
	maps.Copy(spec.Labels, live.Labels)
	// The sessions are in its memory, so a second replica would not know them.
	spec.Mode = swarm.ServiceMode{Replicated: &swarm.ReplicatedService{Replicas: ptr.To[uint64](1)}}
	// It stops first and is never rolled back, since the old task would let in whoever has just been taken out.
	spec.UpdateConfig = &swarm.UpdateConfig{
		Parallelism: 1, Order: swarm.UpdateOrderStopFirst, FailureAction: swarm.UpdateFailureActionContinue,
		Monitor: monitor,
	}

	task, listen := &spec.TaskTemplate, fmt.Sprint("--listen=:", uiPort)
	c := w.confined(ptr.Deref(task.ContainerSpec, swarm.ContainerSpec{}), page.users, "ui", "--probe", listen)
	c.Args = []string{"ui", listen, "--users=" + path.Join(secrets.SecretsDir, usersTarget)}
	if page.Operators != nil {
		setVariable(c, EnvUIOperators, strings.Join(page.Operators, ","))
	}
	if page.HostNames != nil {
		setVariable(c, EnvUIHostNames, strings.Join(page.HostNames, ","))
	}
	task.ContainerSpec = c
	if task.Resources == nil {
		task.Resources = &swarm.ResourceRequirements{Limits: &swarm.Limit{MemoryBytes: uiMemory}}
	}
	w.place(task, runsLocalImage(live), page.networkID)
	if page.Port != nil {
		publish(&spec, uiPort, *page.Port)
	}
	return spec
}

// installUI takes the result of prepareUI, and waits until the page answers.
func (in *installer) installUI(ctx context.Context, page *wantedUI, w wanted) error {
	if in.UI.Remove {
		return in.removeUI(ctx)
	}
	if page == nil {
		return nil
	}
	oldTasks, err := uiService.tasks(ctx, in.engine)
	if err != nil {
		return err
	}
	var spec swarm.ServiceSpec
	if _, err := in.write(ctx, uiService, w.image.auth, func(live swarm.ServiceSpec) swarm.ServiceSpec {
		spec = page.applyTo(live, w)
		return spec
	}); err != nil {
		return fmt.Errorf("the controllers run, but the page does not: %w", err)
	}
	if err := in.poll(ctx, func() (string, error) { return in.pendingUI(ctx, oldTasks) }); err != nil {
		return err
	}
	in.report("%s", whereIsUI(spec))
	return nil
}

// pendingUI is priorState.pending for the page, which has one task and no heartbeat.
func (in *installer) pendingUI(ctx context.Context, oldTasks []swarm.Task) (string, error) {
	service, err := uiService.find(ctx, in.engine)
	if err != nil || service == nil {
		return "the service " + uiService.name + " does not exist", err
	}
	tasks, err := uiService.tasks(ctx, in.engine)
	if err != nil {
		return "", err
	}
	pending := "the page does not answer yet"
	for _, task := range tasks {
		isOld := slices.ContainsFunc(oldTasks, func(old swarm.Task) bool { return old.ID == task.ID })
		switch state := task.Status.State; {
		case !sameJSON(task.Spec.ContainerSpec, service.Spec.TaskTemplate.ContainerSpec):
		case state == swarm.TaskStateRunning && task.DesiredState == swarm.TaskStateRunning:
			return "", nil
		case !isOld && (state == swarm.TaskStateFailed || state == swarm.TaskStateRejected):
			return "", fmt.Errorf("the controllers run, but the page does not start: %s; see `docker service logs %s`",
				cmp.Or(in.lastLine(ctx, task), task.Status.Err), uiService.name)
		case task.DesiredState == swarm.TaskStateRunning && task.Status.Err != "":
			pending = "the page does not run: " + task.Status.Err
		}
	}
	return pending, nil
}

// lastLine is how a fault in the users' file gets back to the person, as a secret cannot be read from here.
func (in *installer) lastLine(ctx context.Context, task swarm.Task) (last string) {
	if reader, canRead := in.engine.(engine.LogReader); canRead {
		_ = reader.ReadLogs(ctx, task.ServiceID, engine.LogOptions{Tail: 1}, func(line engine.LogLine) {
			if line.TaskID == task.ID {
				last = strings.TrimPrefix(line.Text, "Error: ")
			}
		})
	}
	return last
}

func whereIsUI(spec swarm.ServiceSpec) string {
	who := ""
	if !slices.ContainsFunc(spec.TaskTemplate.ContainerSpec.Env, func(entry string) bool {
		return variableName(entry) == EnvUIOperators
	}) {
		who = ". Everybody only looks, until --ui-operators names who may act"
	}
	switch ports := ptr.Deref(spec.EndpointSpec, swarm.EndpointSpec{}).Ports; {
	case len(ports) > 0:
		return fmt.Sprintf("The page is on port %d, with no TLS of its own%s", ports[0].PublishedPort, who)
	case len(spec.TaskTemplate.Networks) > 0:
		return fmt.Sprintf("The page is at %s:%d on its networks, and publishes no port%s", uiService.name, uiPort, who)
	default:
		return "The page runs, and nothing can reach it yet: give it your proxy's --ui-network, or a --ui-port" + who
	}
}

// removeUI leaves alone a service of that name that is somebody else's.
func (in *installer) removeUI(ctx context.Context) error {
	service, err := uiService.find(ctx, in.engine)
	if err != nil && !errors.Is(err, errNotOurs) {
		return err
	}
	return in.remove(ctx, service)
}
