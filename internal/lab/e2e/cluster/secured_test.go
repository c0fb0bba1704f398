package cluster

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natscluster"
)

const natsPassword = "nats-password"

// secured is a NATS with TLS and a user for each role, whose permissions are those in the manual.
// The user "operator" has no limits.
type secured struct {
	*natscluster.Cluster
	t      *testing.T
	caFile string
}

// newSecured starts nothing yet.
func newSecured(t *testing.T, nodes int) secured {
	permissions, err := os.ReadFile("../../../../docs/nats-permissions.conf")
	testbed.Check(t, "read the permissions", err)
	cert, key := loopbackCertificate(t)
	config := fmt.Sprintf(`%[1]s
tls {cert_file: %[2]q, key_file: %[3]q, timeout: 30}
authorization {
  timeout: 30
  users: [
    {user: operator, password: %[4]q}
    {user: edge, password: %[4]q, permissions: $SLUICE_EDGE}
    {user: worker, password: %[4]q, permissions: $SLUICE_WORKER}
    {user: recorder, password: %[4]q, permissions: $SLUICE_RECORDER}
    {user: backup, password: %[4]q, permissions: $SLUICE_BACKUP}
  ]
}`, permissions, cert, key, natsPassword)
	return secured{natscluster.New(t, natscluster.Options{Nodes: nodes, Config: config}), t, cert}
}

// settings is the nats block of a Sluice that connects as the user.
func (s secured) settings(user string) string {
	return fmt.Sprintf("nats: {url: %q, replicas: %d, user: %s, password: %s, tls: {ca_file: %q}}\n",
		s.URL(), len(s.Nodes), user, natsPassword, s.caFile)
}

func (s secured) connect(user string, options ...nats.Option) jetstream.JetStream {
	options = append(options, nats.UserInfo(user, natsPassword), nats.RootCAs(s.caFile), nats.Timeout(testbed.Patience))
	return testbed.JetStream(s.t, s.URL(), options...)
}

// loopbackCertificate writes out the self-signed certificate that the standard library's test servers use.
func loopbackCertificate(t *testing.T) (certFile, keyFile string) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	testbed.Check(t, "encode a key", err)
	return writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
		writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
}

func writeFile(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	testbed.Check(t, "write a file", os.WriteFile(path, content, 0o600))
	return path
}
