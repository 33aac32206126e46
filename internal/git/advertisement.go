package git

import (
	"errors"
	"slices"
	"strings"
)

// advertisement is what a server says before it is asked anything.
type advertisement struct {
	v2     bool
	format objectFormat
	// capabilities has those of a version 0 server, or the features of a version 2 server's fetch command.
	capabilities []string
	// refs is set only in version 0. It has HEAD, the branches and the tags.
	refs []reference
}

// reference is a branch, a tag or HEAD.
type reference struct {
	name, hash string
	// peeled is what an annotated tag points to, and target is the branch that HEAD points to.
	peeled, target string
}

func (a *advertisement) has(capability string) bool {
	return slices.Contains(a.capabilities, capability)
}

// filters reports whether files can be left out of a fetch and be asked for later.
func (a *advertisement) filters() bool {
	return a.has("filter") && (a.v2 || a.has("allow-reachable-sha1-in-want"))
}

func readAdvertisement(p *packets, limit int64) (*advertisement, error) {
	line, err := p.line()
	// Over HTTP this line and a flush packet come first, though version 2 may leave them out.
	if err == nil && strings.HasPrefix(line, "# service=") {
		if line, err = p.line(); errors.Is(err, errFlush) {
			line, err = p.line()
		}
	}
	if err == nil && line == "version 1" {
		line, err = p.line()
	}
	a := &advertisement{format: formatSHA1, v2: line == "version 2"}
	switch {
	case errors.Is(err, errFlush):
		// An empty repository has no line to put capabilities on.
		return a, nil
	case err != nil:
		return nil, err
	case a.v2:
		return a, p.list(limit, a.addCapabilityV2)
	default:
		return a, a.readV0(p, line, limit)
	}
}

func (a *advertisement) addCapabilityV2(line string) error {
	if features, ok := strings.CutPrefix(line, "fetch="); ok {
		a.capabilities = strings.Fields(features)
	}
	return a.noteFormat(line)
}

func (a *advertisement) noteFormat(capability string) error {
	if name, ok := strings.CutPrefix(capability, "object-format="); ok {
		if a.format = objectFormat(name); a.format != formatSHA1 && a.format != formatSHA256 {
			return fault("the repository names its objects with neither SHA-1 nor SHA-256, which is not supported")
		}
	}
	return nil
}

func (a *advertisement) readV0(p *packets, first string, limit int64) error {
	first, capabilities, _ := strings.Cut(first, "\x00")
	a.capabilities = strings.Fields(capabilities)
	if err := a.addRefV0(first); err != nil {
		return err
	}
	for _, capability := range a.capabilities {
		if err := a.noteFormat(capability); err != nil {
			return err
		}
		if target, ok := strings.CutPrefix(capability, "symref=HEAD:"); ok && len(a.refs) > 0 {
			a.refs[0].target = target
		}
	}
	return p.list(limit, a.addRefV0)
}

func (a *advertisement) addRefV0(line string) error {
	hash, name, _ := strings.Cut(line, " ")
	if hash == "shallow" {
		return nil
	}
	if !fullHash.MatchString(hash) {
		return errCorrupt
	}
	if tag, ok := strings.CutSuffix(name, "^{}"); ok {
		if last := len(a.refs) - 1; last >= 0 && a.refs[last].name == tag {
			a.refs[last].peeled = hash
		}
	} else if name == head || strings.HasPrefix(name, branchPrefix) || strings.HasPrefix(name, tagPrefix) {
		a.refs = append(a.refs, reference{name: name, hash: hash})
	}
	return nil
}

// parseRefV2 reads a line of the answer to ls-refs.
func parseRefV2(line string) (reference, error) {
	fields := strings.Split(line, " ")
	if len(fields) < 2 || !fullHash.MatchString(fields[0]) {
		return reference{}, errCorrupt
	}
	ref := reference{hash: fields[0], name: fields[1]}
	for _, attribute := range fields[2:] {
		switch key, value, _ := strings.Cut(attribute, ":"); {
		case key == "symref-target":
			ref.target = value
		case key == "peeled" && fullHash.MatchString(value):
			ref.peeled = value
		case key == "peeled":
			return reference{}, errCorrupt
		}
	}
	return ref, nil
}
