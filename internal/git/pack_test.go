package git

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/go-git/go-git/v6/plumbing"
	"github.com/go-git/go-git/v6/plumbing/format/packfile"
)

// packEntry encodes an object whose header claims size, which need not be true.
func packEntry(kind plumbing.ObjectType, size uint64, base, data []byte) []byte {
	header := []byte{byte(kind)<<4 | byte(size&15)}
	if size > 15 {
		header[0] |= 0x80
		header = binary.AppendUvarint(header, size>>4)
	}
	entry := bytes.NewBuffer(append(header, base...))
	writer := zlib.NewWriter(entry)
	_, _ = writer.Write(data)
	_ = writer.Close()
	return entry.Bytes()
}

func blobEntry(data []byte) []byte {
	return packEntry(plumbing.BlobObject, uint64(len(data)), nil, data)
}

func deltaEntry(from, instructions []byte) []byte {
	hash, _ := hex.DecodeString(hashOf(plumbing.BlobObject, from))
	return packEntry(plumbing.REFDeltaObject, uint64(len(instructions)), hash, instructions)
}

func packOf(entries ...[]byte) []byte {
	header := binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), uint32(len(entries)))
	return slices.Concat(header, slices.Concat(entries...), make([]byte, 20))
}

func hashOf(kind plumbing.ObjectType, data []byte) string {
	id, _ := formatSHA1.hasher().Compute(kind, data)
	return id.String()
}

func smallPack() *pack {
	return &pack{format: formatSHA1, limits: packLimits{object: 1 << 16, total: 1 << 18}}
}

func chainOfDeltas() (versions [][]byte, pack []byte) {
	first := []byte(strings.Repeat("services: {}\n", 20))
	second, third := slices.Concat(first, []byte("2")), slices.Concat(first, []byte("23"))
	return [][]byte{first, second, third}, packOf(
		deltaEntry(second, packfile.DiffDelta(second, third)), deltaEntry(first, packfile.DiffDelta(first, second)),
		blobEntry(first))
}

func TestADeltaMayComeBeforeItsBase(t *testing.T) {
	versions, encoded := chainOfDeltas()
	p := smallPack()
	if err := p.read(bytes.NewReader(encoded)); err != nil {
		t.Fatal(err)
	}
	for i, want := range versions {
		if got := p.objects[hashOf(plumbing.BlobObject, want)].data; !bytes.Equal(got, want) {
			t.Errorf("version %d is %q", i, got)
		}
	}
}

type badPack struct {
	encoded []byte
	want    error
}

func badPacks() map[string]badPack {
	zeros := make([]byte, 1<<16)
	// The instruction 0x80 copies 64 KiB of the base.
	copies := func(n int) []byte {
		sizes := binary.AppendUvarint(binary.AppendUvarint(nil, 1<<16), uint64(n)<<16)
		return deltaEntry(zeros, append(sizes, bytes.Repeat([]byte{0x80}, n)...))
	}
	return map[string]badPack{
		"a huge header":       {packOf(packEntry(plumbing.BlobObject, 1<<50, nil, nil)), objectTooLarge{1 << 50}},
		"more than it claims": {packOf(packEntry(plumbing.BlobObject, 1, nil, zeros)), errCorrupt},
		"less than it claims": {packOf(packEntry(plumbing.BlobObject, 9, nil, zeros[:1])), io.ErrUnexpectedEOF},
		"a huge delta result": {packOf(blobEntry(zeros), copies(1<<15)), objectTooLarge{1 << 31}},
		"many delta results":  {packOf(blobEntry(zeros), copies(1), copies(1), copies(1)), packTooLarge{4}},
		"many objects":        {[]byte("PACK\x00\x00\x00\x02\xff\xff\xff\xff"), packTooLarge{1<<32 - 1}},
		"a missing base":      {packOf(copies(1)), errCorrupt},
		"its own base":        {packOf(packEntry(plumbing.OFSDeltaObject, 2, []byte{0}, []byte{0, 0})), errCorrupt},
		"an unknown kind":     {packOf(packEntry(5, 0, nil, nil)), errCorrupt},
	}
}

func TestABadPackIsRefused(t *testing.T) {
	for name, test := range badPacks() {
		if err := smallPack().read(bytes.NewReader(test.encoded)); !errors.Is(err, test.want) {
			t.Errorf("%s gave %v, want %v", name, err, test.want)
		}
	}
}

func FuzzPack(f *testing.F) {
	_, chain := chainOfDeltas()
	f.Add(chain)
	for _, test := range badPacks() {
		f.Add(test.encoded)
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		p := smallPack()
		_ = p.read(bytes.NewReader(encoded))
		var held int64
		for hash, o := range p.objects {
			held += int64(len(o.data))
			if int64(len(o.data)) > p.limits.object || held > p.limits.total || hash != hashOf(o.kind, o.data) {
				t.Fatalf("%s has %d bytes of %d", hash, len(o.data), held)
			}
		}
	})
}

// FuzzAnswer feeds the same bytes to everything that reads packets.
func FuzzAnswer(f *testing.F) {
	hash := strings.Repeat("a", 40)
	_, chain := chainOfDeltas()
	for _, lines := range [][]string{
		{"version 2", "ls-refs", "fetch=shallow filter", "object-format=sha256"},
		{hash + " HEAD\x00filter symref=HEAD:refs/heads/main", hash + " refs/tags/v1.0.0", hash + " refs/tags/v1.0.0^{}"},
		{hash + " refs/tags/v1.0.0 peeled:" + hash, hash + " HEAD symref-target:refs/heads/main"},
		{"shallow-info", "packfile", "\x02progress", "\x01" + string(chain)},
		{"NAK", "\x03fatal"}, {"ERR no"}, {"# service=git-upload-pack"},
	} {
		var r request
		r.lines(lines...)
		r.flush()
		f.Add(r.Bytes())
	}
	f.Fuzz(func(t *testing.T, answer []byte) {
		var refs []reference
		if offer, err := readAdvertisement(newPackets(bytes.NewReader(answer)), 1<<12); err == nil {
			refs = offer.refs
		}
		_ = newPackets(bytes.NewReader(answer)).list(1<<12, func(line string) error {
			ref, err := parseRefV2(line)
			refs = append(refs, ref)
			return err
		})
		for _, ref := range []Ref{{}, {Branch: "main"}, {Semver: "*"}} {
			if tip, err := ref.pick(refs); err == nil && !fullHash.MatchString(tip.Hash) {
				t.Errorf("%+v gave %+v", ref, tip)
			}
		}
		if packets := newPackets(bytes.NewReader(answer)); skipToPack(packets) == nil {
			if data, _ := io.ReadAll(&packStream{packets: packets}); len(data) > len(answer) {
				t.Errorf("%d bytes came out of %d", len(data), len(answer))
			}
		}
	})
}

// FuzzTree makes a commit of one directory, whose only blob serves as a link's target or a file's content.
func FuzzTree(f *testing.F) {
	const blobHash = "aaaaaaaaaaaaaaaaaaaa"
	f.Add([]byte("120000 a\x00"+blobHash+"100644 b\x00"+blobHash+"160000 c\x00"+blobHash), "./b", "a")
	f.Add([]byte("120000 a\x00"+blobHash), "a/../a", "a/b")
	f.Add([]byte("100644 ..\x00"+blobHash), "", ".")
	f.Fuzz(func(t *testing.T, listing []byte, content, path string) {
		limits := Limits{}.withDefaults()
		p := &pack{format: formatSHA1, objects: map[string]object{
			"top": {plumbing.TreeObject, listing}, hex.EncodeToString([]byte(blobHash)): {plumbing.BlobObject, []byte(content)},
		}}
		index, err := newIndex(p, "top", limits)
		if err != nil {
			return
		}
		files := &tree{top: index.top, contents: newContents(nil, limits, 0)}
		files.contents.keep(p.objects, index.files)
		if data, err := fs.ReadFile(files, path); err == nil && (string(data) != content || files.ID(path) == "") {
			t.Errorf("%q holds %q and has the ID %q", path, data, files.ID(path))
		}
	})
}
