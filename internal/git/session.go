package git

import (
	"errors"
	"io"
	"slices"
	"strings"
	"time"
)

// connection carries git's upload-pack protocol to one repository, for one call at a time.
type connection interface {
	// advertise starts a conversation, and returns the server's first words.
	advertise(c *call) (io.ReadCloser, error)
	// send returns the answer to a request.
	send(c *call, request []byte, v2 bool) (io.ReadCloser, error)
	// canPoll reports whether an old connection would see what a new one sees.
	canPoll() bool
	// close ends the conversation in good order.
	close()
	// abort ends the conversation at once. It may be called during any other method.
	abort()
}

// session is a conversation with a server, in version 2 of the protocol if it can and else in version 0.
type session struct {
	connection
	expires time.Time
	// offer is nil until the server has advertised, and again once the conversation is over.
	offer *advertisement
}

// forgetRefs drops the refs that a later fetch has no use for, so that an idle session is small.
func (s *session) forgetRefs() {
	if s.offer == nil {
		return
	}
	var annotated []reference
	for _, ref := range s.offer.refs {
		if ref.peeled != "" {
			annotated = append(annotated, ref)
		}
	}
	s.offer.refs = annotated
}

// greet reads the advertisement, unless the session has it.
func (s *session) greet(c *call) error {
	if s.offer != nil {
		return nil
	}
	answer, err := s.advertise(c)
	if err != nil {
		return err
	}
	defer func() { _ = answer.Close() }()
	s.offer, err = readAdvertisement(newPackets(c.watch(answer)), c.limits.Refs)
	return err
}

// listRefs returns at least the refs whose names start with prefix.
func (s *session) listRefs(c *call, prefix string) ([]reference, error) {
	if s.offer != nil && !s.offer.v2 {
		// In version 0 the only way to list the refs is to have them advertised again.
		s.offer = nil
	}
	if err := s.greet(c); err != nil {
		return nil, err
	}
	if !s.offer.v2 {
		return s.offer.refs, nil
	}

	request := s.offer.command("ls-refs")
	request.lines("peel", "symrefs", "ref-prefix "+prefix)
	request.flush()
	answer, err := s.send(c, request.Bytes(), true)
	if err != nil {
		return nil, err
	}
	defer func() { _ = answer.Close() }()
	var refs []reference
	err = newPackets(c.watch(answer)).list(c.limits.Refs, func(line string) error {
		ref, err := parseRefV2(line)
		refs = append(refs, ref)
		return err
	})
	return refs, err
}

// wants are the objects to fetch: one commit without its history, or the content of files.
type wants struct {
	hashes []string
	commit bool
}

// fetch reads the objects that are wanted into a pack.
func (s *session) fetch(c *call, wanted wants, into *pack) error {
	if err := s.greet(c); err != nil {
		return err
	}
	offer := s.offer
	if len(wanted.hashes[0]) != 2*offer.format.hashSize() {
		return errNotOurs
	}
	request := offer.fetchV2
	if !offer.v2 {
		if !offer.has("side-band-64k") && !offer.has("side-band") {
			return fault("the server lacks git's side-band capability, or the repository is empty; check git.url")
		}
		request = offer.fetchV0
		if c.target.Scheme == "ssh" {
			// In version 0 the server's process exits after one fetch.
			s.offer = nil
		}
	}
	answer, err := s.send(c, request(wanted), offer.v2)
	if err != nil {
		return err
	}
	defer func() { _ = answer.Close() }()
	packets := newPackets(c.watch(answer))
	if err := skipToPack(packets); err != nil {
		return err
	}
	into.format = offer.format
	return into.read(&packStream{packets: packets})
}

func (a *advertisement) command(name string) *request {
	var r request
	r.lines("command=" + name)
	if a.format != formatSHA1 {
		r.lines("object-format=" + string(a.format))
	}
	r.delimiter()
	return &r
}

func (a *advertisement) fetchV2(wanted wants) []byte {
	r := a.command("fetch")
	r.lines("no-progress", "ofs-delta")
	for _, hash := range wanted.hashes {
		r.lines("want " + hash)
	}
	r.lines(a.narrowing(wanted)...)
	r.lines("done")
	r.flush()
	return r.Bytes()
}

func (a *advertisement) fetchV0(wanted wants) []byte {
	// Azure DevOps refuses a client that lacks multi_ack_detailed. With no "have" lines it changes nothing.
	asked := []string{"multi_ack_detailed", "no-progress", "ofs-delta", "shallow", "filter", "side-band-64k"}
	if !a.has("side-band-64k") {
		asked = append(asked, "side-band")
	}
	asked = append(asked, "object-format="+string(a.format))
	asked = slices.DeleteFunc(asked, func(capability string) bool { return !a.has(capability) })

	var r request
	r.lines("want " + a.advertised(wanted.hashes[0]) + " " + strings.Join(asked, " "))
	for _, hash := range wanted.hashes[1:] {
		r.lines("want " + hash)
	}
	r.lines(a.narrowing(wanted)...)
	r.flush()
	r.lines("done")
	return r.Bytes()
}

// advertised returns the annotated tag of a commit that has one, because a version 0 server may send only what a ref
// points to directly.
func (a *advertisement) advertised(hash string) string {
	for _, ref := range a.refs {
		if ref.peeled == hash {
			return ref.hash
		}
	}
	return hash
}

// narrowing returns the lines that leave out history and files. A file that is wanted by its hash passes the filter.
func (a *advertisement) narrowing(wanted wants) []string {
	var lines []string
	if wanted.commit && a.has("shallow") {
		lines = append(lines, "deepen 1")
	}
	if a.filters() {
		lines = append(lines, "filter blob:none")
	}
	return lines
}

// skipToPack reads past the list of shallow commits, which is of no use without a clone.
func skipToPack(p *packets) error {
	flushed := false
	for {
		line, err := p.line()
		switch {
		case errors.Is(err, errFlush) && !flushed:
			flushed = true
		case err != nil:
			return err
		case line == "packfile" || line == "NAK":
			return nil
		}
	}
}
