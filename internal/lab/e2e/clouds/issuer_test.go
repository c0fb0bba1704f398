package clouds

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

const (
	// podToken is what Kubernetes gives a pod to exchange for a cloud's credential.
	podToken = "secret-token-of-the-pod"
	// secretMark is in everything that must stay out of logs and replies.
	secretMark = "secret-"

	openAIScope  = "https://cognitiveservices.azure.com/.default"
	foundryScope = "https://ai.azure.com/.default"
	googleScope  = "https://www.googleapis.com/auth/cloud-platform"
	awsScope     = "aws"
)

var serviceAccountKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, _ := rsa.GenerateKey(rand.Reader, 2048) // it fails only for a bad size
	return key
})

type grant struct {
	scope   string
	expires time.Time
}

// issuer is the token service of all three clouds.
type issuer struct {
	server *httptest.Server

	mu     sync.Mutex
	life   time.Duration
	grants map[string]grant
	asked  int
	// trouble, if set, answers in the service's place.
	trouble http.HandlerFunc
}

func newIssuer(t *testing.T, life time.Duration) *issuer {
	i, mux := &issuer{life: life, grants: map[string]grant{}}, http.NewServeMux()
	mux.HandleFunc("GET /tenant/v2.0/.well-known/openid-configuration", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"issuer":"%[1]s/v2.0","authorization_endpoint":"%[1]s/authorize","token_endpoint":"%[1]s/token"}`, "https://"+r.Host+"/tenant")
	})
	mux.HandleFunc("POST /tenant/token", i.entra)
	mux.HandleFunc("POST /google", i.google)
	mux.HandleFunc("POST /sts/", i.sts)
	i.server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		i.mu.Lock()
		i.asked++
		trouble := i.trouble
		i.mu.Unlock()
		if r.ParseForm() == nil && trouble != nil && r.Method == http.MethodPost {
			trouble(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(func() { i.server.Config.Close() })
	return i
}

func (i *issuer) change(change func()) {
	i.mu.Lock()
	defer i.mu.Unlock()
	change()
}

func (i *issuer) requests() (asked int) {
	i.change(func() { asked = i.asked })
	return asked
}

func (i *issuer) grant(scope string) (token string, expires time.Time) {
	token, expires = secretMark+rand.Text(), time.Now().Add(i.life)
	i.change(func() { i.grants[token] = grant{scope, expires} })
	return token, expires
}

func (i *issuer) accepts(token, scope string) (valid bool) {
	i.change(func() { valid = i.grants[token].scope == scope && time.Now().Before(i.grants[token].expires) })
	return valid
}

func (i *issuer) bearer(w http.ResponseWriter, scope string) {
	token, _ := i.grant(scope)
	fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":%d}`, token, int(i.life.Seconds()))
}

func (i *issuer) entra(w http.ResponseWriter, r *http.Request) {
	if r.FormValue("client_assertion") != podToken || r.FormValue("client_id") != "sluice" {
		http.Error(w, `{"error":"invalid_client"}`, http.StatusUnauthorized)
		return
	}
	scope, _, _ := strings.Cut(r.FormValue("scope"), " ")
	i.bearer(w, scope)
}

func (i *issuer) google(w http.ResponseWriter, r *http.Request) {
	parts := append(strings.Split(r.FormValue("assertion"), "."), "", "")
	claims, _ := base64.RawURLEncoding.DecodeString(parts[1])
	signature, _ := base64.RawURLEncoding.DecodeString(parts[2])
	hash := sha256.Sum256([]byte(parts[0] + "." + parts[1]))
	if rsa.VerifyPKCS1v15(&serviceAccountKey().PublicKey, crypto.SHA256, hash[:], signature) != nil {
		http.Error(w, `{"error":"invalid_grant"}`, http.StatusBadRequest)
		return
	}
	i.bearer(w, gjson.GetBytes(claims, "scope").Str)
}

func (i *issuer) sts(w http.ResponseWriter, r *http.Request) {
	if r.FormValue("Action") != "AssumeRoleWithWebIdentity" || r.FormValue("WebIdentityToken") != podToken {
		http.Error(w, "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>", http.StatusForbidden)
		return
	}
	token, expires := i.grant(awsScope)
	w.Header().Set("Content-Type", "text/xml")
	fmt.Fprintf(w, `<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>
<AccessKeyId>id-%[1]s</AccessKeyId><SecretAccessKey>key-%[1]s</SecretAccessKey><SessionToken>%[1]s</SessionToken><Expiration>%[2]s</Expiration>
</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`, token, expires.UTC().Format(time.RFC3339Nano))
}

// identity is the environment of a pod with a workload identity in each cloud.
func (i *issuer) identity(t *testing.T) testbed.Option {
	dir := t.TempDir()
	write := func(name string, content []byte) string {
		path := filepath.Join(dir, name)
		testbed.Check(t, "write "+name, os.WriteFile(path, content, 0o600))
		return path
	}
	key := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(serviceAccountKey())})
	account := fmt.Appendf(nil, `{"type":"service_account","project_id":"own-project","client_email":"sluice@example.com","private_key":%q,"token_uri":%q}`,
		key, i.server.URL+"/google")
	tokenFile := write("token", []byte(podToken))
	return testbed.Env(
		"SSL_CERT_FILE="+write("ca.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: i.server.Certificate().Raw})),
		"AZURE_AUTHORITY_HOST="+i.server.URL, "AZURE_TENANT_ID=tenant", "AZURE_CLIENT_ID=sluice", "AZURE_FEDERATED_TOKEN_FILE="+tokenFile,
		"GOOGLE_APPLICATION_CREDENTIALS="+write("account.json", account), "GOOGLE_SDK_GO_LOGGING_LEVEL=debug",
		"AWS_ENDPOINT_URL_STS="+i.server.URL+"/sts/", "AWS_ROLE_ARN=arn:aws:iam::123456789012:role/sluice", "AWS_WEB_IDENTITY_TOKEN_FILE="+tokenFile,
		"AWS_REGION=eu-west-1",
	)
}

// confined keeps the libraries from every metadata service and from the user's own credentials. What would leave
// loopback all the same comes to a server that fails the test.
func confined(t *testing.T) []string {
	trap := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("a request was meant for %s%s", r.Host, r.URL.Path)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(trap.Close)
	home := t.TempDir()
	return []string{
		"AZURE_TOKEN_CREDENTIALS=WorkloadIdentityCredential", "AWS_EC2_METADATA_DISABLED=true", "GCE_METADATA_HOST=" + trap.Listener.Addr().String(),
		"HTTP_PROXY=" + trap.URL, "HTTPS_PROXY=" + trap.URL, "NO_PROXY=127.0.0.1", "HOME=" + home, "USERPROFILE=" + home, "APPDATA=" + home,
	}
}
