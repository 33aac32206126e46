package git

import (
	"io"
	"strings"

	"github.com/go-git/go-git/v6/plumbing"
	gitobject "github.com/go-git/go-git/v6/plumbing/object"

	"github.com/stackop/stackop/internal/text"
)

// Commit describes a commit. Author and Subject are each one bounded line, with no control character.
type Commit struct {
	// Author is the name, without the address.
	Hash, Author, Subject string

	// payload is the text that signature was made over.
	signature, payload string
}

// decodeCommit also returns the hash of the commit's top directory.
func decodeCommit(hash string, raw object, format objectFormat) (Commit, string, error) {
	encoded, err := raw.encoded(format)
	if err != nil {
		return Commit{}, "", err
	}
	var decoded gitobject.Commit
	if err := decoded.Decode(encoded); err != nil {
		return Commit{}, "", errCorrupt
	}
	// As in git log, the subject is the first paragraph.
	subject, _, _ := strings.Cut(strings.TrimSpace(strings.ReplaceAll(decoded.Message, "\r\n", "\n")), "\n\n")
	commit := Commit{
		Hash: hash, Author: text.Line(decoded.Author.Name), Subject: text.Line(subject), signature: decoded.Signature,
	}
	if format == formatSHA256 {
		commit.signature = decoded.SignatureSHA256
	}
	if commit.signature != "" {
		if commit.payload, err = signedPayload(&decoded); err != nil {
			return Commit{}, "", errCorrupt
		}
	}
	return commit, decoded.TreeHash.String(), nil
}

func signedPayload(commit *gitobject.Commit) (string, error) {
	var unsigned plumbing.MemoryObject
	if err := commit.EncodeWithoutSignature(&unsigned); err != nil {
		return "", err
	}
	reader, err := unsigned.Reader()
	if err != nil {
		return "", err
	}
	payload, err := io.ReadAll(reader)
	return string(payload), err
}
