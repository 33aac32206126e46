package sops

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"

	"filippo.io/age"
)

const (
	dataKeySize = 32
	nonceSize   = 32
	tagSize     = 16
)

// A ciphertext is a parsed ENC[AES256_GCM,data:…,iv:…,tag:…,type:…].
type ciphertext struct {
	// sealed is the data, followed by the tag.
	sealed, nonce []byte
	typ           scalarType
}

func parseCiphertext(text string) (ciphertext, bool) {
	text, closed := strings.CutSuffix(strings.TrimRight(text, " \t\r"), "]")
	parts := strings.SplitN(text, ",", 6)
	if !closed || len(parts) != 5 || parts[0] != "ENC[AES256_GCM" {
		return ciphertext{}, false
	}
	data, hasData := decodeField(parts[1], "data:")
	nonce, hasNonce := decodeField(parts[2], "iv:")
	tag, hasTag := decodeField(parts[3], "tag:")
	typ, hasType := strings.CutPrefix(parts[4], "type:")
	ok := hasData && hasNonce && hasTag && hasType && len(nonce) == nonceSize && len(tag) == tagSize && typ != ""
	return ciphertext{sealed: append(data, tag...), nonce: nonce, typ: scalarType(typ)}, ok
}

func decodeField(field, label string) ([]byte, bool) {
	encoded, labelled := strings.CutPrefix(field, label)
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	return decoded, labelled && err == nil
}

func (c ciphertext) open(aead cipher.AEAD, associated string) (string, bool) {
	plain, err := aead.Open(nil, c.nonce, c.sealed, []byte(associated))
	return string(plain), err == nil
}

// decrypt replaces each ciphertext in the documents, and checks the MAC.
func (f *file) decrypt(keys []age.Identity) error {
	key, err := f.metadata.dataKey(keys)
	if err != nil {
		return err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return err
	}
	aead, err := cipher.NewGCMWithNonceSize(block, nonceSize)
	if err != nil {
		return err
	}
	mac, ok := f.metadata.mac.open(aead, f.metadata.lastModified)
	if !ok {
		return damaged("its MAC does not go with its lastmodified and its data key")
	}
	f.restoreBOM(aead)
	for _, l := range f.leaves {
		if l.ciphertext != nil && !l.decrypt(aead) {
			return fmt.Errorf("the entry at line %d was edited or moved after it was encrypted: %s", l.line, restore)
		}
	}
	if subtle.ConstantTimeCompare([]byte(mac), []byte(f.computeMAC())) != 1 {
		return errors.New("the MAC does not match, so entries were added, removed, reordered or edited: " + restore)
	}
	return nil
}

// restoreBOM handles a dotenv file that had a byte order mark before it was encrypted.
// sops made the mark part of the first name, so the first value opens only with it.
func (f *file) restoreBOM(aead cipher.AEAD) {
	if !f.hasBOM || f.format != dotenvFormat || len(f.leaves) == 0 || f.leaves[0].ciphertext == nil {
		return
	}
	first := &f.leaves[0]
	if _, ok := first.ciphertext.open(aead, bom+first.path); ok {
		first.key, first.path = bom+first.key, bom+first.path
	}
}

// decrypt reports false if the leaf is a value that does not open.
func (l leaf) decrypt(aead cipher.AEAD) bool {
	plain, opened := l.ciphertext.open(aead, l.path)
	switch {
	case !opened:
		// sops itself writes some YAML comments where they read back under another path. It leaves those
		// encrypted, and so do we: the MAC covers no comment in any case.
		return l.kind == commentNode
	case l.kind == commentNode, l.inList && l.ciphertext.typ == typeComment:
		// In a list, sops stores an encrypted comment as an item.
		l.kind, l.value, l.inline = commentNode, stringScalar(plain), false
		return true
	}
	value, ok := scalar{l.ciphertext.typ, plain}.native()
	l.value, _ = scalarOf(value)
	return ok
}

// computeMAC hashes the values in order. It covers no key and no comment.
func (f *file) computeMAC() string {
	hash := sha512.New()
	if f.metadata.macOnlyEncrypted {
		// This prefix keeps the setting itself from being switched.
		prefix := sha256.Sum256([]byte("sops"))
		hash.Write(prefix[:])
	}
	for _, l := range f.leaves {
		if l.kind == scalarNode && (l.encrypted || !f.metadata.macOnlyEncrypted) {
			_, _ = io.WriteString(hash, l.value.text)
		}
	}
	return fmt.Sprintf("%X", hash.Sum(nil))
}
