package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestFleetLogsInWithACertificateAndAKey(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	behind := newGRPCProxy(f.temporal)
	gate := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer right" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		behind.ServeHTTP(w, r)
	}))
	gate.EnableHTTP2, gate.TLS, gate.Config.ErrorLog = true, &tls.Config{ClientAuth: tls.RequireAnyClientCert}, log.New(t.Output(), "", 0)
	gate.StartTLS()
	defer gate.Close()

	f.temporal = gate.Listener.Addr().String()
	w := f.submitter(nil)
	pair := gate.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	w.check(err)
	w.check(writeFiles(w.dir, map[string]string{
		"home/cert.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})),
		"home/key.pem":  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
		"remit/config.toml": w.must("cat", w.home()+"/config.toml") +
			"tls_ca = \"~/cert.pem\"\ntls_cert = \"~/cert.pem\"\ntls_key = \"~/key.pem\"\napi_key_env = \"LOGIN\"\n",
	}))
	for login, want := range map[string]string{"right": "~^0 No worker is up", "wrong": "~^1 .*Unauthorized", "": "~^2 .*LOGIN, which is not set"} {
		r := w.run("env", "LOGIN="+login, fleetPath(), "status")
		w.check(matches(fmt.Sprint(r.status, " ", r.stdout, r.stderr), want))
	}
}
