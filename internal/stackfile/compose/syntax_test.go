package compose

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stackop/stackop/internal/stackfile/compose/syntax"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// sameMeaning pairs what people write with the stock CLI's plain way of saying it.
var sameMeaning = []struct{ name, written, plain string }{
	{"quoted published port", `ports: [{target: 80, published: "8081"}]`, `ports: ["8081:80"]`},
	{"published range", `ports: [{target: 80, published: 81-82}]`, `ports: ["81:80", "82:80"]`},
	{"port range", `ports: ["81-82:91-92/UDP"]`, `ports: ["81:91/udp", "82:92/udp"]`},
	{"repeated port", `ports: ["81:80", "81:80/tcp"]`, `ports: ["81:80"]`},
	{"any address", `ports: ["0.0.0.0:81:80", {target: 1, host_ip: "::", name: web}]`, `ports: ["81:80", 1]`},
	{"repeated label", `labels: [a=1, a=1]`, `labels: {a: "1"}`},
	{"values without quotes", `environment: {A: true, B: 1, C: no}`, `environment: [A=true, B=1, C=no]`},
	{"number for text", "user: 1000\ncommand: [sleep, 5]", "user: '1000'\ncommand: sleep 5"},
	{"text for number", `deploy: {replicas: "2", resources: {limits: {cpus: 0.5, memory: "52428800"}}}`,
		`deploy: {replicas: 2, resources: {limits: {cpus: "0.5", memory: 50M}}}`},
	{"YAML 1.1 booleans", "tty: yes\ninit: 'on'", "tty: true\ninit: true"},
	{"empty fields", "command: null\nenvironment:\nvolumes:\ndeploy: {placement: {}, resources: {}}", ""},
	{"limits of Docker Compose", "scale: 2\ncpus: 1\nmem_limit: 1g\nmem_reservation: 8m\npids_limit: 9",
		"deploy: {replicas: 2, resources: {limits: {cpus: '1', memory: 1g, pids: 9}, reservations: {memory: 8m}}}"},
	{"hosts", `extra_hosts: {b: [10.0.0.2, "[::1]"], a: 10.0.0.1}`, `extra_hosts: ["a:10.0.0.1", b=10.0.0.2, "b:::1"]`},
	{"tmpfs size", `volumes: [{type: tmpfs, target: /t, tmpfs: {size: 1k}}]`, `volumes: [{type: tmpfs, target: /t, tmpfs: {size: 1024}}]`},
	{"long mount", `volumes: [{type: bind, source: /a, target: /b, read_only: true, bind: {propagation: rslave}}]`, `volumes: ["/a:/b:ro,rslave"]`},
	{"Windows mount", `volumes: ['C:\a:D:\b']`, `volumes: [{type: bind, source: 'C:\a', target: 'D:\b'}]`},
	{"quoted mode", "secrets: [{source: s, mode: '0440', uid: 5}]\n\nsecrets: {s: {external: true}}",
		"secrets: [{source: s, mode: 0440, uid: '5'}]\n\nsecrets: {s: {external: true}}"},
	{"shell test", `healthcheck: {test: exit 0}`, `healthcheck: {test: [CMD-SHELL, exit 0]}`},
	{"disabled test", `healthcheck: {test: exit 0, disable: true}`, `healthcheck: {disable: true}`},
	{"two merge keys", "x-a: &a {user: a}\nx-b: &b {tty: true}\n<<: *a\n<<: *b", "user: a\ntty: true"},
	{"reset in one file", "ports: !reset []\nenvironment: {A: !reset null}\nuser: !override a", "user: a"},
	{"name, old version and extensions", "deploy: {x-note: 1}\n\nname: other\nversion: 2.4\nx-unused: $UNSET $", ""},
}

func TestTodaysSyntaxMeansTheSameAndWarnsOfNothing(t *testing.T) {
	for _, tc := range sameMeaning {
		t.Run(tc.name, func(t *testing.T) {
			written, plain := mustConvert(t, web(tc.written)), mustConvert(t, web(tc.plain))
			got, _ := spec.Hashes(written.Services[0].Spec)
			if want, _ := spec.Hashes(plain.Services[0].Spec); got != want {
				t.Errorf("they differ in %v", spec.Compare(plain.Services[0].Spec, written.Services[0].Spec))
			}
			if len(written.Warnings) > 0 {
				t.Errorf("warnings: %q", written.Warnings)
			}
		})
	}
}

var warned = []struct{ fields, want string }{
	{`ports: ["127.0.0.1:6379:6379"]`, "line 4: services.web.ports[0]: Swarm cannot bind to 127.0.0.1, so the port will be public"},
	{`ports: [{target: 1, published: 1-3, host_ip: "::1"}]`, "will be public"},
	{`ports: [{target: 1, mode: overlay}]`, "so Swarm uses ingress"},
	{`tmpfs: /tmp`, "line 4: services.web.tmpfs: is ignored; under volumes"},
	{`privileged: true`, "cap_add"},
	{`oom_score_adj: 5`, "drops it too"},
	{`shm_size: 1024`, "/dev/shm"},
	{`runtime: nvidia`, "default-runtime"},
	{`networks: {default: {ipv4_address: 10.0.0.2}}`, "no fixed address"},
	{`volumes: ["/a:/b:ro,Z"]`, `the option "Z" is ignored`},
	{`volumes: [data]`, "no task can start"},
	{`volumes: [{type: volume, target: /a, volume: {nocopy: true}}]`, "without a name"},
	{`volumes: [{type: bind, source: /a, target: /b, bind: {propagate: shared}}]`, "as it is no field"},
	{`extra_hosts: [db]`, "db.example:10.0.0.5"},
	{`environment: {VERSION: 1.10}`, "put quotes around it"},
	{`environment: {PASSWORD: !hunter2 }`, "for a tag"},
	{`environment: [A=1, A=2]`, "replaces the value"},
	{`environment: [TOKEN]`, "it is unset"},
	{"environment: [A=]\n\nx-stackop: {variables: {A: a}}", "Docker fills it"},
	{`user: $NOBODY`, "NOBODY is not set"},
	{`command: "echo a #b"`, "drops what follows a #"},
	{"command: serve\u00a0--debug", "no-break space"},
	{`entrypoint: []`, "the image's own"},
	{`healthcheck: {test: [curl, localhost]}`, "never runs this test"},
	{`restart: "no"`, "Swarm restarts the tasks"},
	{"restart: always\ndeploy: {restart_policy: {condition: none}}", "deploy.restart_policy is given too"},
	{"restart: none\ndeploy: {restart_policy: {condition: on-failure}}", "deploy.restart_policy is given too"},
	{"scale: 2\ndeploy: {replicas: 3}", "deploy.replicas is given too"},
	{`x-stackop: {oneShot: true}`, "restarts it after every exit"},
	{`deploy: {mode: replicated-job, update_config: {order: start-first}}`, "refuses it for a job"},
	{"secrets: [{source: s, mode: 440}]\n\nsecrets: {s: {external: true}}", "the mode is 0670; write 0440"},
	{"\n\nnetworks: {default: {external: true, attachable: true}}", "used as it is found"},
	{"\n\nnetworks: {spare: {}}", "networks.spare: is not created"},
	{"\n\nconfigs: {spare: {content: x}}", "configs.spare: is not created"},
	{"\n\n  debug: {image: a, profiles: [dev]}", "set COMPOSE_PROFILES to dev"},
}

func TestWhatSwarmWouldNotDoIsOneWarning(t *testing.T) {
	for _, tc := range warned {
		t.Run(tc.want, func(t *testing.T) {
			warnings := mustConvert(t, web(tc.fields)).Warnings
			if len(warnings) != 1 {
				t.Fatalf("warnings = %q, want one", warnings)
			}
			wantWords(t, warnings[0], "line ", tc.want)
			if strings.Contains(warnings[0], "hunter2") {
				t.Errorf("%q repeats a password", warnings[0])
			}
		})
	}
}

var refused = []struct{ fields, want string }{
	{`environmnt: [A=1]`, "line 4: services.web.environmnt: unknown field; did you mean environment?"},
	{"\u00a0\u00a0user: a", "no-break space"},
	{`deploy: {replica: 2}`, "did you mean replicas?"},
	{`deploy: {replicas: -1}`, "out of range"},
	{`deploy: {replicas: "${N}"}`, "N is not set"},
	{`deploy: {mode: global, replicas: 1}`, "remove replicas"},
	{`deploy: {restart_policy: {condition: always}}`, "use one of none, on-failure, any"},
	{`deploy: {placement: {constraints: [node.role=manager]}}`, "with == or !="},
	{`deploy: {resources: {limits: {memory: 512}}}`, "4MiB or more"},
	{`deploy: {resources: {limits: {cpus: 1e999999999}}}`, "not a number of CPUs"},
	{`deploy: {resources: {limits: {cpus: 0.0001}}}`, "0.001 or more"},
	{`deploy: {labels: {stackop.role: controller}}`, "only stackop sets this label"},
	{`command: [grep, 'end$\|x']`, "services.web.command[1]: a $ starts no variable; write $$"},
	{`command: echo "hunter2`, "open quote"},
	{`environment: {A: "hunter2$"}`, "write $$"},
	{`environment: [A: hunter2]`, "in quotes if it holds a colon"},
	{`environment: {A: [hunter2]}`, "in quotes if it starts with ["},
	{`user: ${WHO:?say who}`, "WHO is required (say who)"},
	{`restart: sometimes`, "unless-stopped"},
	{`stop_grace_period: 30`, "with a unit"},
	{`ulimits: {nofile: {soft: 1}}`, "has no hard"},
	{`credential_spec: {file: a, registry: b}`, "cannot be given with file"},
	{`ports: "80:80"`, "write a list"},
	{`ports: ["80:http"]`, "like 8080:80"},
	{`ports: [{target: 80, published: 70000}]`, "up to 65535"},
	{`ports: ["1-65535:1-65535"]`, "more than 30000 ports"},
	{"ports: ['80:80']\ndeploy: {endpoint_mode: dnsrr}", "mode: host"},
	{"ports: ['80:80']\n\n  api: {image: a, ports: ['80:81']}", "80/tcp is published by api too, on line 5"},
	{`networks: [back]`, "add it to the top-level networks"},
	{`volumes: ["data:/data"]`, "add it to the top-level volumes"},
	{`secrets: [s]`, "add it to the top-level secrets"},
	{`volumes: [":/data"]`, "no part empty"},
	{`volumes: ["/a:/x", "/b:/x"]`, "mounts at /x too"},
	{`volumes: ["/a:/x:nocopy"]`, "not for a mount of type bind"},
	{`volumes: [{source: /a, target: /x}]`, "has no type"},
	{`volumes_from: [db]`, "mount it in both"},
	{"\n\n  api: {}", "names no image"},
	{"\n\n  api: {image: 'app:${TAG}'}", "TAG is not set"},
	{"\n\n  Web: {image: a}", "ignores case"},
	{"\n\n  a.b: {image: a}", "no service named shop_a.b"},
	{"\n\n  " + strings.Repeat("a", 59) + ": {image: a}", "Swarm takes 63"},
	{"\n\ndb: {image: a}", "indent it under `services:`"},
	{"\n\nnetworks: {default: {ipam: {config: [{subnet: 10.0.0.1}]}}}", "like 10.1.0.0/24"},
	{`x-stackop: {ignore: [replikas]}`, `x-stackop.ignore[0]: "replikas" is not a field`},
	{`x-stackop: {rollout: {canaries: 0}}`, "x-stackop.rollout.canaries: 0 is out of range"},
	{"x-stackop: {rollout: {steps: [{weight: 5}]}}\n\nx-stackop: {rollout: {strategy: Rolling}}", "set strategy: Canary"},
	{"configs: [c]\n\nconfigs: {c: {}}", "has no source"},
	{"configs: [c]\n\nconfigs: {c: {content: ''}}", "no empty config"},
	{"secrets: [s]\n\nsecrets: {s: {content: hunter2}}", "would see the secret"},
	{"secrets: [s]\n\nsecrets: {s: {external: true, name: stackop.key}}", "belongs to the controllers"},

	{`env_file: /etc/passwd`, syntax.UseTheCLI},
	{`label_file: labels`, syntax.UseTheCLI},
	{`extends: base`, syntax.UseTheCLI},
	{"\n\ninclude: [other.yml]", syntax.UseTheCLI},
	{`volumes: ["./data:/data"]`, syntax.UseTheCLI},
	{`volumes: ["~/data:/data"]`, syntax.UseTheCLI},
	{"\n\nconfigs: {c: {file: /etc/passwd}}", syntax.UseTheCLI},
	{"\n\nsecrets: {s: {environment: HOME}}", syntax.UseTheCLI},
}

func TestAFaultGetsItsLineAndFix(t *testing.T) {
	for _, tc := range refused {
		t.Run(tc.fields, func(t *testing.T) {
			_, err := convertText(web(tc.fields), "")
			if err == nil {
				t.Fatal("it was accepted")
			}
			wantWords(t, err.Error(), "line ", tc.want)
			if strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%q repeats a password", err)
			}
		})
	}
}

func TestTheNumberOfServicesIsBounded(t *testing.T) {
	many := func(n int) string {
		var file strings.Builder
		file.WriteString("services:\n")
		for i := range n {
			fmt.Fprintf(&file, " s%d: {image: a}\n", i)
		}
		return file.String()
	}
	for n, want := range map[int]string{0: "the stack has none", syntax.MaxEntries + 1: "the limit is 5000"} {
		_, err := convertText(many(n), "")
		wantWords(t, fmt.Sprint(err), "line 1: services", want)
	}
	if got := len(mustConvert(t, many(syntax.MaxEntries)).Services); got != syntax.MaxEntries {
		t.Errorf("%d services, want %d", got, syntax.MaxEntries)
	}
}

func TestWhatServicesRepeatIsBounded(t *testing.T) {
	large := strings.Repeat("x", 1<<20)
	for _, tc := range []struct{ each, shared string }{
		{"volumes: ['vol:/v']", "volumes: {vol: {labels: {a: " + large + "}}}"},
		{"configs: [c]", "configs: {c: {external: true, name: " + large + "}}"},
		{"environment: [A]", "x-stackop: {variables: {A: " + large + "}}"},
		{"", "x-stackop: {rollout: {checks: [{http: {port: 1, path: /" + large + "}}]}}"},
	} {
		file := tc.shared + "\nservices:\n"
		for i := range 40 {
			file += fmt.Sprintf(" s%d: {image: a, %s}\n", i, tc.each)
		}
		_, err := convertText(file, "")
		if !strings.Contains(fmt.Sprint(err), "the services repeat more than") {
			t.Errorf("%.40s: error = %v", tc.shared, err)
		}
	}
}

func TestAnOlderEngineIsNotSentWhatItWouldDrop(t *testing.T) {
	file := web(`healthcheck: {start_interval: 1s}
volumes: [{type: volume, source: v, target: /v, volume: {subpath: a}}]

volumes: {v: {}}`)
	for version, kept := range map[string]int{"1.41": 0, "1.44": 1, "1.45": 2, "": 2} {
		stack, err := convertText(file, version)
		if err != nil {
			t.Fatal(err)
		}
		c := containerOf(stack)
		got := [2]bool{c.Healthcheck.StartInterval != 0, c.Mounts[0].VolumeOptions.Subpath != ""}
		if want := [2]bool{kept > 0, kept > 1}; got != want || len(stack.Warnings) != 2-kept {
			t.Errorf("API %q keeps %v, want %v, and warns %q", version, got, want, stack.Warnings)
		}
	}
}
