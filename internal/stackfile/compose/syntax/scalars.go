package syntax

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/cli/opts"
	"github.com/docker/go-units"

	"github.com/stackop/stackop/internal/stackfile/tree"
)

// text takes any one value as it was written, so that `user: 1000` needs no quotes.
func text(_ *walk, n *tree.Node) error {
	switch {
	case n.Kind == tree.Mapping && n.Parent().Is(tree.List):
		return n.Mismatch("text, in quotes if it holds a colon and a space or ends in a colon")
	case !n.IsScalar():
		return n.Mismatch("text")
	}
	n.SetText(n.Text)
	return nil
}

func boolean(_ *walk, n *tree.Node) error {
	value, ok := n.AsBool()
	if !ok {
		return n.Mismatch("true or false")
	}
	n.SetBool(value)
	return nil
}

func integer(least, most int) rule {
	return func(_ *walk, n *tree.Node) error {
		value, ok := n.AsInt()
		switch {
		case !ok:
			return n.Mismatch("a whole number")
		case value < least || value > most:
			return n.Errorf("%d is out of range; use %d to %d", value, least, most)
		}
		n.SetInt(value)
		return nil
	}
}

var (
	count      = integer(0, math.MaxInt32)
	countOrAll = integer(-1, math.MaxInt)
)

func ratio(_ *walk, n *tree.Node) error {
	value, ok := n.AsFloat()
	if !ok || value < 0 || value > 1 {
		return n.Errorf("is not a ratio; write a number from 0 to 1")
	}
	n.SetFloat(value)
	return nil
}

// word is one of a few, in any case. An empty one leaves the choice to Swarm.
func word(allowed ...string) rule {
	return all(text, func(_ *walk, n *tree.Node) error {
		if n.Text != "" && !slices.Contains(allowed, strings.ToLower(n.Text)) {
			return n.Errorf("%q is not known; use one of %s", n.Text, strings.Join(allowed, ", "))
		}
		n.Text = strings.ToLower(n.Text)
		return nil
	})
}

// wordOrDefault is word where the engine takes an unknown one for the first.
func wordOrDefault(allowed ...string) rule {
	return all(text, func(p *walk, n *tree.Node) error {
		if word(allowed...)(p, n) != nil {
			p.warnings.Add(n, "%q is not known, so Swarm uses %s; use one of %s",
				n.Text, allowed[0], strings.Join(allowed, ", "))
			discard(n)
		}
		return nil
	})
}

// durationFrom takes zero, which is Swarm's default, or at least least.
func durationFrom(least time.Duration) rule {
	return func(p *walk, n *tree.Node) error {
		value, err := time.ParseDuration(n.String())
		switch {
		case err != nil:
			return n.Errorf("is not a duration; write it with a unit, like 30s, 5m or 2h")
		case value != 0 && value < least:
			return n.Errorf("%s is too short; use %s or more", value, least)
		}
		return text(p, n)
	}
}

var (
	duration      = durationFrom(0)
	probeDuration = durationFrom(time.Millisecond)
)

// sizeFrom takes zero, which is no limit, or at least least bytes.
func sizeFrom(least int64) rule {
	return func(_ *walk, n *tree.Node) error {
		value, err := units.RAMInBytes(n.String())
		switch {
		case err != nil || value < 0:
			return n.Errorf("is not a size; write it like 512M or 2G")
		case value != 0 && value < least:
			return n.Errorf("%d bytes are fewer than Swarm takes; use %s or more",
				value, units.BytesSize(float64(least)))
		}
		n.SetInt(int(value))
		return nil
	}
}

var memory = sizeFrom(4 << 20)

// decimal keeps out exponents, on which exact arithmetic can spend minutes.
var decimal = regexp.MustCompile(`^[0-9./+]{1,24}$`)

var cpus = all(text, func(_ *walk, n *tree.Node) error {
	if n.Text == "" {
		return nil
	}
	if decimal.MatchString(n.Text) {
		switch nano, err := opts.ParseCPUs(n.Text); {
		case err != nil:
		case nano == 0 || nano >= 1e6:
			return nil
		default:
			return n.Errorf("%s is less than Swarm takes; use 0.001 or more", n.Text)
		}
	}
	return n.Errorf("is not a number of CPUs; write it like 0.5")
})

// looksOctal matches the usual modes, written without their leading zero.
var looksOctal = regexp.MustCompile(`^[4-7][04-7][04-7]$`)

// fileMode reads text as octal, as Docker Compose does, and a number as YAML does.
func fileMode(p *walk, n *tree.Node) error {
	mode, ok := n.AsInt()
	if n.Kind == tree.String {
		octal, err := strconv.ParseUint(strings.TrimPrefix(n.Text, "0o"), 8, 12)
		mode, ok = int(octal), err == nil
	} else if looksOctal.MatchString(n.Text) {
		p.warnings.Add(n, "%s is a decimal number, so the mode is %#o; write 0%[1]s", n.Text, mode)
	}
	if !ok || mode < 0 || mode > math.MaxInt32 {
		return n.Errorf("is not a file mode; write it like 0440")
	}
	n.SetInt(mode)
	n.Text = "0" + strconv.FormatInt(int64(mode), 8)
	return nil
}
