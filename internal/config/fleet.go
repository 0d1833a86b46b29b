package config

import (
	"net/url"
	"time"

	"remit/internal/contract"
)

// Fleet says how this machine reaches the others. It holds no credential.
type Fleet struct {
	Temporal  string            `toml:"temporal" doc:"The Temporal server, as host:port."`
	Namespace string            `toml:"namespace" doc:"The Temporal namespace that the fleet shares."`
	Bucket    string            `toml:"bucket" doc:"The file:// or s3:// URL of the bucket that the fleet shares."`
	TLSCA     string            `toml:"tls_ca" doc:"A PEM file of the authorities to trust for Temporal, instead of the system's."`
	TLSCert   string            `toml:"tls_cert" doc:"A PEM file with this machine's client certificate for Temporal."`
	TLSKey    string            `toml:"tls_key" doc:"A PEM file with the key of that certificate."`
	APIKeyEnv string            `toml:"api_key_env" doc:"The name of the variable that holds an API key for Temporal."`
	LostAfter contract.Duration `toml:"lost_after" doc:"How long a job and its machine may be out of touch before both give up."`
}

// minLostAfter leaves room for a few heartbeats.
const minLostAfter = 2 * time.Second

func defaultFleet() Fleet {
	return Fleet{Namespace: "default", LostAfter: contract.Duration(15 * time.Second)}
}

func (r *userReader) fleet(f Fleet, at place) Fleet {
	f.Bucket = optional(f.Bucket, at.key("bucket"), r.bucket)
	f.TLSCA = optional(f.TLSCA, at.key("tls_ca"), r.path)
	f.TLSCert = optional(f.TLSCert, at.key("tls_cert"), r.path)
	f.TLSKey = optional(f.TLSKey, at.key("tls_key"), r.path)
	f.APIKeyEnv = optional(f.APIKeyEnv, at.key("api_key_env"), r.variable)
	if (f.TLSCert == "") != (f.TLSKey == "") {
		r.fail(at.errorf("fleet.tls_cert and fleet.tls_key go together").WithHint("set both, or neither"))
	}
	if f.LostAfter.Std() < minLostAfter {
		r.fail(at.key("lost_after").errorf("fleet.lost_after is shorter than %s", minLostAfter).WithHint("a busy machine would pass for a lost one; raise it"))
	}
	return f
}

func (r *userReader) bucket(text string, at place) string {
	u, err := url.Parse(text)
	if err != nil || u.User != nil || (u.Scheme != "s3" || u.Host == "") && (u.Scheme != "file" || u.Host != "" || u.Path == "") {
		// The text is not quoted, since it may hold a login.
		r.fail(at.errorf("%s is not the URL of a bucket", at.name).
			WithHint("write file:///DIRECTORY or s3://NAME, and leave any login to the AWS variables"))
	}
	return text
}
