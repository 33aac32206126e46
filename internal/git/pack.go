package git

import (
	"bufio"
	"compress/zlib"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"

	"github.com/go-git/go-git/v6/plumbing"
	"github.com/go-git/go-git/v6/plumbing/format/packfile"
	packutil "github.com/go-git/go-git/v6/plumbing/format/packfile/util"
	gitbinary "github.com/go-git/go-git/v6/utils/binary"
)

// objectOverhead is about what the maps take for one object, so that many empty ones are bounded too.
const objectOverhead = 256

// packLimits bound one object, and all of them together, in bytes.
type packLimits struct {
	object, total int64
}

// objectTooLarge and packTooLarge end the reading of a pack. Only the caller knows what to tell people.
type (
	objectTooLarge struct{ size uint64 }
	packTooLarge   struct{ objects uint32 }
)

func (e objectTooLarge) Error() string { return fmt.Sprintf("an object has %d bytes", e.size) }
func (e packTooLarge) Error() string {
	return fmt.Sprintf("a pack of %d objects is too large", e.objects)
}

// pack reads a packfile from a stream. go-git's scanner holds each object whole before its caller can see the size,
// whereas this checks each size before it takes the memory.
//
// It does not check the pack's checksum: an object is only ever looked up by the hash of its own content.
type pack struct {
	format objectFormat
	limits packLimits
	// known returns a file's content if the caller holds it already, so that it is not held twice. It may be nil.
	known func(hash string) []byte
	// objects has what was read so far, even after an error.
	objects map[string]object

	input    *countingReader
	inflater io.ReadCloser
	hasher   *plumbing.ObjectHasher
	count    uint32
	used     int64
	byOffset map[int64]object
	// waiting has the deltas whose base has not been read yet.
	waiting map[base][]delta
}

// base names the object that a delta applies to, by one of its fields.
type base struct {
	offset int64
	hash   string
}

type delta struct {
	offset       int64
	instructions []byte
}

func (p *pack) read(stream io.Reader) error {
	p.input, p.hasher, p.used = &countingReader{reader: bufio.NewReader(stream)}, p.format.hasher(), 0
	p.objects, p.byOffset, p.waiting = map[string]object{}, map[int64]object{}, map[base][]delta{}

	var header struct {
		Signature      [4]byte
		Version, Count uint32
	}
	if err := binary.Read(p.input, binary.BigEndian, &header); err != nil {
		return err
	}
	if string(header.Signature[:]) != "PACK" || header.Version != 2 {
		return errCorrupt
	}
	p.count = header.Count
	if int64(p.count)*objectOverhead > p.limits.total {
		return packTooLarge{p.count}
	}
	for range p.count {
		if err := p.readEntry(); err != nil {
			return err
		}
	}
	if len(p.waiting) > 0 {
		return errCorrupt
	}
	// The connection can be used again only if the answer is read to its end.
	_, err := io.Copy(io.Discard, p.input)
	return err
}

func (p *pack) readEntry() error {
	offset := p.input.offset
	first, err := p.input.ReadByte()
	if err != nil {
		return err
	}
	kind := packutil.ObjectType(first)
	size, err := packutil.VariableLengthSize(first, p.input)
	if err != nil {
		return err
	}
	from, err := p.readBase(kind, offset)
	if err != nil {
		return err
	}
	data, err := p.inflate(size)
	if err != nil {
		return err
	}
	if !kind.IsDelta() {
		return p.resolve(p.add(offset, object{kind, data}))
	}
	p.waiting[from] = append(p.waiting[from], delta{offset, data})
	return p.resolve([]base{from})
}

func (p *pack) readBase(kind plumbing.ObjectType, offset int64) (base, error) {
	switch kind {
	case plumbing.CommitObject, plumbing.TreeObject, plumbing.BlobObject, plumbing.TagObject:
		return base{}, nil
	case plumbing.OFSDeltaObject:
		distance, err := gitbinary.ReadVariableWidthInt(p.input)
		return base{offset: offset - distance}, err
	case plumbing.REFDeltaObject:
		hash := make([]byte, p.format.hashSize())
		_, err := io.ReadFull(p.input, hash)
		return base{hash: hex.EncodeToString(hash)}, err
	default:
		return base{}, errCorrupt
	}
}

func (p *pack) reserve(size uint64) error {
	if size > uint64(p.limits.object) {
		return objectTooLarge{size}
	}
	p.used += int64(size) + objectOverhead
	if p.used > p.limits.total {
		return packTooLarge{p.count}
	}
	return nil
}

// inflate reads a compressed stream, which must hold exactly size bytes.
func (p *pack) inflate(size uint64) ([]byte, error) {
	err := p.reserve(size)
	if err != nil {
		return nil, err
	}
	if inflater, ok := p.inflater.(zlib.Resetter); ok {
		err = inflater.Reset(p.input, nil)
	} else {
		p.inflater, err = zlib.NewReader(p.input)
	}
	if err != nil {
		return nil, err
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(p.inflater, data); err != nil {
		return nil, err
	}
	switch _, err := io.ReadFull(p.inflater, make([]byte, 1)); {
	case err == nil:
		return nil, errCorrupt
	case !errors.Is(err, io.EOF):
		return nil, err
	}
	return data, nil
}

// add keeps an object, and returns the names under which deltas may be waiting for it.
func (p *pack) add(offset int64, o object) []base {
	// Compute fails only if a write to the hash does, and none can.
	id, _ := p.hasher.Compute(o.kind, o.data)
	hash := id.String()
	if p.known != nil {
		if data := p.known(hash); data != nil {
			o.data = data
		}
	}
	p.objects[hash], p.byOffset[offset] = o, o
	return []base{{offset: offset}, {hash: hash}}
}

// resolve applies the deltas that wait for those of bases that have been read, and then the deltas of the results.
func (p *pack) resolve(bases []base) error {
	for len(bases) > 0 {
		name := bases[0]
		bases = bases[1:]
		from, ok := p.byOffset[name.offset]
		if name.hash != "" {
			from, ok = p.objects[name.hash]
		}
		if !ok {
			continue
		}
		for _, waiting := range p.waiting[name] {
			data, err := p.patch(from.data, waiting.instructions)
			if err != nil {
				return err
			}
			bases = append(bases, p.add(waiting.offset, object{from.kind, data})...)
		}
		delete(p.waiting, name)
	}
	return nil
}

// patch applies a delta, which starts with the sizes of its base and of its result.
func (p *pack) patch(from, instructions []byte) ([]byte, error) {
	_, rest, err := packutil.DecodeLEB128(instructions)
	if err != nil {
		return nil, errCorrupt
	}
	size, _, err := packutil.DecodeLEB128(rest)
	if err != nil {
		return nil, errCorrupt
	}
	if err := p.reserve(uint64(size)); err != nil {
		return nil, err
	}
	data, err := packfile.PatchDelta(from, instructions)
	if err != nil {
		return nil, errCorrupt
	}
	return data, nil
}

// countingReader is an io.ByteReader, so that zlib reads nothing past the end of an object.
type countingReader struct {
	reader *bufio.Reader
	offset int64
}

func (r *countingReader) Read(data []byte) (int, error) {
	n, err := r.reader.Read(data)
	r.offset += int64(n)
	return n, err
}

func (r *countingReader) ReadByte() (byte, error) {
	b, err := r.reader.ReadByte()
	if err == nil {
		r.offset++
	}
	return b, err
}
