package view

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
)

// Asset is a file that the pages load.
type Asset struct {
	ContentType string
	Data        []byte
	sum         [sha256.Size]byte
}

const stylesheet = "page.css"

// Assets are by name.
var Assets = map[string]Asset{
	stylesheet: assetOf(stylesheet, "text/css; charset=utf-8"),
	"page.js":  assetOf("page.js", "text/javascript; charset=utf-8"),
}

// StyleHash names the stylesheet in a content policy.
var StyleHash = "sha256-" + base64.StdEncoding.EncodeToString(new(Assets[stylesheet].sum)[:])

func assetOf(name, contentType string) Asset {
	data, err := files.ReadFile("assets/" + name)
	if err != nil {
		panic(err)
	}
	// A browser hashes a style with line feeds alone, whatever a checkout has made of them.
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	return Asset{contentType, data, sha256.Sum256(data)}
}

func assetPath(name string) string {
	return "/assets/" + name + "?v=" + hex.EncodeToString(new(Assets[name].sum)[:6])
}
