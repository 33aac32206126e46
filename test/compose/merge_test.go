package compose_test

import (
	"slices"
	"strings"
	"testing"
)

// field is a key of a service, with values that clash in every way that a merge knows.
type field struct {
	key    string
	values []string
}

// overEnvFile is an environment that sets a variable of the env files.
const overEnvFile = "{B: null, F: own}"

var fields = []field{
	{"user", []string{"a", "b", "''"}},
	{"read_only", []string{"true", "false"}},
	{"stop_grace_period", []string{"5s", "1m"}},
	{"command", []string{"a b", "[c]", "[]", "null"}},
	{"entrypoint", []string{"a", "[b, c]", "null"}},
	{"environment", []string{"[A=1, B=2]", "{A: '', C: 3}", "[A, SET]", overEnvFile}},
	{"env_file", []string{"one.env", "[two.env, one.env]", "[{path: absent.env, required: false}, two.env]"}},
	{"label_file", []string{"[one.env]", "[two.env, one.env]", "[two.env]"}},
	{"labels", []string{"{a: 1, b: 2}", "{a: '', c: 3}", "{F: own}"}},
	{"sysctls", []string{"{a: 1}", "[a=0, b=1]"}},
	{"cap_add", []string{"[CHOWN]", "[KILL, CHOWN]"}},
	{"dns", []string{"10.0.0.1", "[10.0.0.2, 10.0.0.1]"}},
	{"dns_search", []string{"a.example", "[b.example]"}},
	{"extra_hosts", []string{"{b: 10.0.0.1, a: 10.0.0.2}", "['a=10.0.0.3']", "{b: 10.0.0.1}"}},
	{"ulimits", []string{"{nofile: 1}", "{nofile: {soft: 2, hard: 3}, nproc: 4}", "{nofile: {soft: 5, hard: 6}}"}},
	{"ports", []string{
		"['1@:53', '1@:53/udp']", "['2@:80', 81]", "[{target: 53, published: '1@', mode: host}]", "[{target: 81}]",
	}},
	{"volumes", []string{"['./b:/y', '/a:/x:ro']", "['data:/x']", "[/y]", "[{type: tmpfs, target: /x}]"}},
	{"secrets", []string{"[s]", "[{source: s, mode: 0400}]", "[{source: t, target: /run/secrets/s}]", "[t]"}},
	{"configs", []string{"[c]", "[{source: d, target: /c}]", "[{source: c, target: /etc/c}]"}},
	{"networks", []string{"[n]", "{n: {aliases: [a]}}", "{n: {aliases: [b, a], driver_opts: {k: 1}}, m: }", "[m]"}},
	{"depends_on", []string{"[db]", "{db: {condition: service_healthy}}"}},
	{"logging", []string{
		"{driver: a}", "{driver: a, options: {k: 1}}", "{options: {k: '', j: 2}}", "{driver: b, options: {i: 3}}",
	}},
	{"healthcheck", []string{
		"{test: a, retries: 3, interval: 1s}", "{test: [CMD, b], retries: 1}", "{timeout: 2s}", "{disable: true}",
	}},
	{"deploy", []string{
		"{replicas: 2, labels: [a=1], placement: {constraints: [node.role==worker], max_replicas_per_node: 2}}",
		"{replicas: 0, labels: {a: ''}, update_config: {parallelism: 0, order: start-first}}",
		"{update_config: {parallelism: 2, delay: 1s}, restart_policy: {condition: none, max_attempts: 2}}",
		"{resources: {limits: {cpus: '1', memory: 8M, pids: 4}}}",
		"{resources: {limits: {memory: 16M}, reservations: {memory: 8M}}, restart_policy: !reset null}",
	}},
}

// service has some of the fields, each with one of the tags, and the fixed ones.
func (g *generator) service(name string, tags []string, fixed ...string) string {
	entries := append(fixed, "image: app")
	for _, f := range fields {
		if g.IntN(2) == 0 {
			continue
		}
		tag, value := g.pick(tags...), g.pick(f.values...)
		// Docker Compose skips an item that it has seen, even if a service in between has replaced it.
		if slices.Contains(g.used, f.key+value) {
			continue
		}
		g.used = append(g.used, f.key+value)
		if value == "null" {
			tag = ""
		}
		// Docker Compose takes a tagged value for text, and looks for no tag within it.
		if tag == "!override " && (f.key == "read_only" || strings.Contains(value, "!")) {
			continue
		}
		entries = append(entries, f.key+": "+tag+value)
	}
	return g.own(name + ": {" + strings.Join(entries, ", ") + "}")
}

var (
	noTags   = []string{""}
	someTags = []string{"", "", "", "", "", "", "!reset ", "!override "}
	onlyTags = []string{"!reset ", "!override "}
)

// withEnvFiles adds the files that the fields name to each directory, with values that tell where they were read.
func (g *generator) withEnvFiles(files map[string]string, dirs ...string) map[string]string {
	all := map[string]string{}
	for _, dir := range dirs {
		all[g.own(dir+"one.env")] = g.own("F=one-" + dir + "\nG=one\n")
		all[g.own(dir+"two.env")] = g.own("F=two-" + dir + "\nH=two\n")
	}
	for name, content := range files {
		all[g.own(name)] = g.own(content)
	}
	return all
}

func TestExtends(t *testing.T) {
	compare(t, 300, func(g *generator) sample {
		return sample{
			services: []string{g.service("s@", someTags, "extends: {file: @/lib.yml, service: "+g.pick("base", "near", "far")+"}")},
			files: g.withEnvFiles(map[string]string{
				"@/lib.yml": services(
					g.service("base", noTags),
					g.service("near", someTags, "extends: base"),
					g.service("far", someTags, "extends: {file: sub/lib.yml, service: base}"),
				),
				"@/sub/lib.yml": services(g.service("base", noTags)),
			}, "", "@/", "@/sub/"),
		}
	})
}

// Without a tag, a later file merges as in `docker stack deploy`. Package bundle compares that with Docker's loader.
func TestTagsInALaterFile(t *testing.T) {
	compare(t, 200, func(g *generator) sample {
		// As in `docker stack deploy`, a later env_file would win over this environment.
		g.used = append(g.used, "environment"+overEnvFile)
		return sample{
			services: []string{g.service("s@", noTags)},
			later:    []string{g.service("s@", onlyTags)},
			files:    g.withEnvFiles(nil, ""),
		}
	}, "Docker merges files by", "Docker fills it")
}

func TestInclude(t *testing.T) {
	compare(t, 200, func(g *generator) sample {
		const shown = "hostname: '${WHO:-nobody}', working_dir: '/${WHERE:-${SET}}'"
		entry := []string{"path: " + g.pick("@/a.yml", "[@/a.yml]", "[@/a.yml, @/sub/b.yml]", "[@/sub/b.yml, ./@/a.yml]")}
		if g.IntN(3) == 0 {
			entry = append(entry, "project_directory: "+g.pick("./@", "@/sub"))
		}
		if g.IntN(3) == 0 {
			entry = append(entry, "env_file: "+g.pick("@/vars", "[@/vars, @/sub/.env]", "/dev/null"))
		}
		s := sample{
			include: []string{g.own(g.pick("@/a.yml", "{"+strings.Join(entry, ", ")+"}", "{"+strings.Join(entry, ", ")+"}"))},
			files: g.withEnvFiles(map[string]string{
				"@/a.yml":     g.pick("", "", "include: [inner/c.yml]\n") + services(g.service("s@", noTags, shown)),
				"@/sub/b.yml": services(g.service("s@", someTags)),
				"@/other.yml": services(g.service("s@", noTags)),
				"@/.env":      "WHO=project\nSET=file\n", "@/sub/.env": "WHO=${WHO}sub\n", "@/vars": "WHO=vars\nWHERE=$SET-vars\n",

				"@/inner/c.yml":     services(g.service("s@", noTags), "inner@: {image: app, "+shown+"}"),
				"@/inner/.env":      "WHO=inner\nWHERE=inner\n",
				"@/sub/inner/c.yml": services("inner@: {image: other, volumes: ['./x:/x'], " + shown + "}"),
			}, "", "@/", "@/sub/", "@/inner/"),
		}
		switch g.IntN(4) {
		case 0:
			s.services = []string{g.service("s@", someTags)}
		case 1:
			s.include = append(s.include, g.own("@/other.yml"))
		case 2:
			s.services = []string{g.own("heir@: {extends: s@, ports: !reset []}")}
		}
		return s
	})
}
