package redact

import (
	"bytes"
	"crypto/x509"
	"encoding/asn1"
	"encoding/base64"
	"slices"
	"strings"

	"remit/internal/lazy"
)

var (
	// pemBlock matches a PEM block. It skips the headers, and the checksum that PGP adds.
	pemBlock = lazy.Regexp(`(?m)^-----BEGIN ([A-Z\d ]+)-----\s+(?:(?:Version|Comment): .*\s+)*` +
		`([[:alnum:]+/=\s]+?)(?:^=[[:alnum:]+/]{4}\s+)?-----END ([A-Z\d ]+)-----`)
	sshPublicKey = lazy.Regexp(`(?m)^(?:ssh|ecdsa|sk)-[\w@.-]+ AAAA[[:alnum:]+/]+=*(?:[ \t].*)?`)
	comment      = lazy.Regexp(`(?m)^[ \t]*#.*`)

	publicLabels = []string{
		"CERTIFICATE", "TRUSTED CERTIFICATE", "X509 CERTIFICATE", "CERTIFICATE REQUEST", "NEW CERTIFICATE REQUEST",
		"X509 CRL", "PUBLIC KEY", "RSA PUBLIC KEY", "PGP PUBLIC KEY BLOCK",
	}
)

// OnlyPublic reports whether a file holds public keys or certificates, in PEM,
// in DER or as OpenSSH writes them, and nothing else but comments.
func OnlyPublic(data []byte) bool {
	if certificates, err := x509.ParseCertificates(data); err == nil {
		return len(certificates) > 0
	}
	if _, err := x509.ParsePKIXPublicKey(data); err == nil {
		return true
	}
	if bytes.Contains(data, []byte("PRIVATE KEY")) {
		return false // Not even in a comment.
	}
	text := comment().ReplaceAllString(string(data), "")
	for _, m := range pemBlock().FindAllStringSubmatch(text, -1) {
		// What decodes before an error is enough to go by.
		body, _ := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(m[2]), ""))
		if m[1] != m[3] || !slices.Contains(publicLabels, m[1]) || isPrivateKey(body) {
			return false
		}
	}
	rest := sshPublicKey().ReplaceAllString(pemBlock().ReplaceAllString(text, ""), "")
	return rest != text && strings.TrimSpace(rest) == ""
}

// isPrivateKey detects a private key under a public label. In PKCS #1, PKCS #8 and SEC 1, a private
// key of any algorithm begins with a version number, and no public structure does.
func isPrivateKey(der []byte) bool {
	var key struct{ Version int }
	_, err := asn1.Unmarshal(der, &key)
	return err == nil || bytes.HasPrefix(der, []byte("openssh-key-v1"))
}
