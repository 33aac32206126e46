package spec

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"maps"
	"slices"

	"github.com/docker/docker/api/types/swarm"
)

// hashVersion changes whenever an unchanged spec would get another hash.
const hashVersion = "v1-"

// Hashes sums up what a spec means. The task hash covers only what makes Swarm
// replace tasks: the template and the endpoint.
//
// Neither covers the service's name, stackop's labels, the label that holds the
// image's reference, platforms, ForceUpdate, or the IDs of configs and secrets.
func Hashes(s swarm.ServiceSpec) (specHash, taskHash string) {
	var task, rest []byte
	for i := range fields {
		if f := &fields[i]; f.keepsTasks {
			rest = f.appendTo(rest, &s)
		} else {
			task = f.appendTo(task, &s)
		}
	}
	return digest(append(task, rest...)), digest(task)
}

func (f *field) appendTo(form []byte, s *swarm.ServiceSpec) []byte {
	if f.entries == nil {
		if text := f.text(s); text != "" {
			form = appendFramed(form, f.name, text)
		}
		return form
	}
	entries := f.entries(s)
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if f.counts(key) {
			form = appendFramed(form, f.name, key, entries[key])
		}
	}
	return form
}

func appendFramed(form []byte, texts ...string) []byte {
	for _, text := range texts {
		form = append(binary.AppendUvarint(form, uint64(len(text))), text...)
	}
	return form
}

func digest(form []byte) string {
	sum := sha256.Sum256(form)
	return hashVersion + hex.EncodeToString(sum[:16])
}
