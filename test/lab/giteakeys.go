package lab

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// makeCertificate makes an authority and the server's certificate, and a client that trusts them.
func (g *Gitea) makeCertificate(t testing.TB) {
	t.Helper()
	authority := issueCertificate(t, nil, &x509.Certificate{
		Subject: pkix.Name{CommonName: "lab authority"},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	server := issueCertificate(t, &authority, &x509.Certificate{
		Subject:     pkix.Name{CommonName: Gateway},
		IPAddresses: []net.IP{net.ParseIP(Gateway)},
		KeyUsage:    x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
	key, err := x509.MarshalPKCS8PrivateKey(server.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	writePrivate(t, g.path("server.key"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	writePrivate(t, g.path("server.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Leaf.Raw}))
	g.CA, g.CAFile = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authority.Leaf.Raw}), g.path("ca.pem")
	writePrivate(t, g.CAFile, g.CA)

	roots := x509.NewCertPool()
	roots.AddCert(authority.Leaf)
	g.client = &http.Client{Timeout: time.Minute, Transport: &http.Transport{
		DialContext: g.lab.DialContext, DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots},
	}}
}

// issueCertificate gives template a new key and a day to live. With no authority, the certificate signs itself.
func issueCertificate(t testing.TB, authority *tls.Certificate, template *x509.Certificate) tls.Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	if authority == nil {
		authority = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, template, authority.Leaf, key.Public(), authority.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		t.Fatal(err)
	}
	return tls.Certificate{Leaf: leaf, PrivateKey: key}
}

func (g *Gitea) makeHostKey(t testing.TB) {
	t.Helper()
	_, public := g.makeSSHKey(t, g.path("host_key"))
	host, port, _ := net.SplitHostPort(g.sshAddress)
	g.knownHosts = fmt.Sprintf("[%s]:%s %s", host, port, public)
}

// makeSSHKey writes a new private key to file.
func (g *Gitea) makeSSHKey(t testing.TB, file string) (private []byte, public string) {
	t.Helper()
	g.lab.Run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", file).OK(t)
	private, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	line, err := os.ReadFile(file + ".pub")
	if err != nil {
		t.Fatal(err)
	}
	return private, strings.TrimSpace(string(line))
}

// writePrivate writes a file that only its owner may read, and makes its directory if need be.
func writePrivate(t testing.TB, file string, content []byte) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, content, 0o600); err != nil {
		t.Fatal(err)
	}
}
