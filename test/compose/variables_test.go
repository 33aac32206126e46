package compose_test

import (
	"slices"
	"strconv"
	"testing"
)

var (
	choosing     = []string{":-", ":-", ":-", "-", "-", ":+", ":+", "+", "+"}
	allOperators = append([]string{":?", "?"}, choosing...)
)

// template is a text with variables, nested to the given depth. Its other characters come from literals.
func (g *generator) template(depth int, names, operators, literals []string) string {
	return g.repeat(3, func() string {
		name := g.own(g.pick(names...))
		switch kind := g.IntN(10); {
		case kind < 3:
			return g.pick(literals...)
		case kind == 3:
			return g.pick("$$", "$$"+name, "$${"+name+"}")
		case kind == 4:
			return "$" + name + g.pick("/", ".", "-", "+", "?", ":")
		case kind == 5 || depth == 0:
			return "${" + name + "}"
		}
		// Docker Compose reads an env file a second time, with the values of the first. So whether a required
		// variable fails must depend on none of those.
		operators := operators
		if !slices.Contains(shellNames, name) {
			operators = choosing
		}
		return "${" + name + g.pick(operators...) + g.template(depth-1, names, operators, literals) + "}"
	})
}

var (
	shellNames = []string{"SET", "SET", "ODD", "EMPTY", "UNSET"}
	// Docker Compose miscounts {{ and {}, so there are none.
	plainLiterals = []string{"a", "B_1", "a b", "-", ":-", "?", ":?", "+", ":+", "=", ":", "/", "é", "{k}", "x#y"}
)

func (g *generator) serviceWithTemplate(literals ...string) string {
	template := "<" + g.template(3, shellNames, allOperators, append(literals, plainLiterals...))
	return g.own("s@: {image: app, environment: {VALUE: ") + strconv.Quote(template) + "}}"
}

func TestVariablesInAnIncludedFile(t *testing.T) {
	compare(t, 600, func(g *generator) sample {
		name := g.own("@.yml")
		return sample{include: []string{name}, files: map[string]string{name: services(g.serviceWithTemplate("$ ", "$1", `\`, "'"))}}
	})
}

// Where the result is that of `docker stack deploy` and not that of Docker Compose, a warning must say so.
func TestVariablesInAFile(t *testing.T) {
	compare(t, 1000, func(g *generator) sample {
		return sample{services: []string{g.serviceWithTemplate(`\`, "'")}}
	}, ": Docker ")
}

func (g *generator) envLine() string {
	names := append([]string{"A@", "B@", "C@"}, shellNames...)
	template := func(literals ...string) string {
		return g.template(2, names, allOperators, append(literals, plainLiterals...))
	}
	comment := g.pick("", "", "", " # note", "  # it's \"$A\"", " ", "\t")
	var value string
	switch g.IntN(8) {
	case 0:
		return g.own(g.pick("", "  ", "# A@=comment", "\t#'", "A@", "export B@", "SET=file"))
	case 1, 2:
		value = "'" + template(`\'`, `\\`, `\n`, `"`, " # ", "\n", "$ ") + "'"
	case 3, 4:
		value = `"` + template(`\"`, `\\`, `\t`, `\r`, `\$SET`, `\f`, `\0101`, `\q`, `\'`, "'", " # ", "$ ") +
			g.pick("", "", `\n`, "\nB=second line", "\n\n") + `"`
	default:
		value = "v" + template(`\n`, `\`, `"`, "'", "$1")
	}
	name := g.own(g.pick("A@", "B@", "C@"))
	return g.pick("", "", "", "export ", "  ", "export\t") + name + g.pick("=", "=", "=", " = ", ": ") + value + comment
}

func (g *generator) envFile() string {
	return g.repeat(4, func() string { return g.envLine() + "\n" })
}

// observer is a service that shows the variables of envFile.
const observer = `s@: {image: app, environment: {a: "<${A@-unset}", b: "<${B@-unset}", c: "<${C@-unset}", set: "$SET"}}`

const keptWord = "no variable that is set, so it is kept"

func TestEnvFiles(t *testing.T) {
	compare(t, 1000, func(g *generator) sample {
		s := sample{services: []string{g.own(observer)}, files: map[string]string{}}
		for _, name := range []string{"@-1.env", "@-2.env"}[:1+g.IntN(2)] {
			s.envFiles = append(s.envFiles, g.own(name))
			s.files[g.own(name)] = g.envFile()
		}
		return s
	}, keptWord)
}
