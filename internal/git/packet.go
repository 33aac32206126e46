package git

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/go-git/go-git/v6/plumbing/format/pktline"
	"github.com/go-git/go-git/v6/plumbing/protocol/packp/sideband"
)

// errFlush is the packet that ends a list or an answer.
var errFlush = errors.New("flush packet")

// packets reads pkt-lines, and nothing past the last one that it returns.
type packets struct {
	reader io.Reader
	buffer []byte
}

func newPackets(reader io.Reader) *packets {
	return &packets{reader: reader, buffer: make([]byte, pktline.MaxSize)}
}

// next returns a packet's payload, which is valid until the next call. That of a delimiter is empty.
func (p *packets) next() ([]byte, error) {
	length, err := pktline.Read(p.reader, p.buffer)
	if refusal, ok := errors.AsType[*pktline.ErrorLine](err); ok {
		return nil, serverError(refusal.Text)
	}
	switch {
	case errors.Is(err, io.EOF):
		return nil, io.ErrUnexpectedEOF
	case err != nil:
		return nil, err
	case length == pktline.Flush:
		return nil, errFlush
	}
	return p.buffer[min(length, pktline.LenSize):length], nil
}

func (p *packets) line() (string, error) {
	payload, err := p.next()
	return strings.TrimSuffix(string(payload), "\n"), err
}

// list passes each line up to the next flush packet to use. It fails if they have more than limit bytes.
func (p *packets) list(limit int64, use func(line string) error) error {
	for size := int64(0); ; {
		line, err := p.line()
		if errors.Is(err, errFlush) {
			return nil
		}
		if err != nil {
			return err
		}
		if size += int64(len(line)) + pktline.LenSize; size > limit {
			return faultf("the server's list of branches and tags is over the limit of %s; delete some, "+
				"or let the server speak git's protocol version 2", inUnits(limit))
		}
		if err := use(line); err != nil {
			return err
		}
	}
}

// packStream reads the pack out of side-band packets, up to the flush packet that ends them.
type packStream struct {
	packets *packets
	pending []byte
	ended   bool
}

func (s *packStream) Read(data []byte) (int, error) {
	for len(s.pending) == 0 {
		if s.ended {
			return 0, io.EOF
		}
		payload, err := s.packets.next()
		switch {
		case errors.Is(err, errFlush):
			s.ended = true
		case err != nil:
			return 0, err
		case len(payload) == 0 || sideband.Channel(payload[0]) == sideband.ProgressMessage:
		case sideband.Channel(payload[0]) == sideband.PackData:
			s.pending = payload[1:]
		case sideband.Channel(payload[0]) == sideband.ErrorMessage:
			return 0, serverError(payload[1:])
		default:
			return 0, errCorrupt
		}
	}
	n := copy(data, s.pending)
	s.pending = s.pending[n:]
	return n, nil
}

// request is a series of pkt-lines. A write to a buffer fails only for a line of 64 KiB, and all are far shorter.
type request struct{ bytes.Buffer }

func (r *request) lines(lines ...string) {
	for _, line := range lines {
		_, _ = pktline.Writeln(r, line)
	}
}

func (r *request) delimiter() { _ = pktline.WriteDelim(r) }

func (r *request) flush() { _ = pktline.WriteFlush(r) }
