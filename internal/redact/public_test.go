package redact

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"strings"
	"testing"
)

func TestOnlyPublic(t *testing.T) {
	must := func(der []byte, err error) string {
		if err != nil {
			t.Fatal(err)
		}
		return string(der)
	}
	armor := func(label, der string) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: []byte(der)}))
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), nil)
	must(nil, err)
	self := &x509.Certificate{SerialNumber: big.NewInt(1)}
	var (
		certificate = must(x509.CreateCertificate(nil, self, self, key.Public(), key))
		public      = armor("PUBLIC KEY", must(x509.MarshalPKIXPublicKey(key.Public())))
		private     = must(x509.MarshalPKCS8PrivateKey(key))
		ssh         = "ssh-ed25519 AAAA" + body[:64] + " me@example.test\n"
	)
	for want, files := range map[bool]map[string]string{
		true: {
			"a key":    public,
			"CRLF":     strings.ReplaceAll(public+ssh, "\n", "\r\n"),
			"a bundle": "# Ours\n" + armor("CERTIFICATE", certificate) + "\n" + public,
			"DER":      certificate,
			"OpenSSH":  ssh + ssh,
			"PGP": "-----BEGIN PGP PUBLIC KEY BLOCK-----\nVersion: 2\n\n" + body[:64] +
				"\n=Ab3d\n-----END PGP PUBLIC KEY BLOCK-----\n",
		},
		false: {
			"nothing":            "",
			"only comments":      "# PASSWORD=hunter2\n",
			"a setting too":      public + "PASSWORD=hunter2\n",
			"a private key too":  public + block,
			"one in a comment":   public + "# " + strings.ReplaceAll(block, "\n", "\n# "),
			"PKCS 8, relabelled": armor("PUBLIC KEY", private),
			"SEC 1, relabelled":  armor("CERTIFICATE", must(x509.MarshalECPrivateKey(key))),
			"SSH, relabelled":    armor("PUBLIC KEY", "openssh-key-v1\x00"+body),
			"an unknown label":   armor("OPENVPN STATIC KEY", body),
			"private DER":        private,
			"both in DER":        certificate + private,
		},
	} {
		for name, text := range files {
			if got := OnlyPublic([]byte(text)); got != want {
				t.Errorf("%s: got %t", name, got)
			}
		}
	}
}
