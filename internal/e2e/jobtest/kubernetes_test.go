package jobtest

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/home/oidc"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/servicetest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// A cluster is a real API server over a real etcd, on loopback.
type cluster struct {
	url, ca string
	t       *testing.T
}

const adminToken = "admin-of-this-test"

func freeAddress() string {
	l := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	return l.Addr().String()
}

func startCluster(t *testing.T) *cluster {
	etcd, apiserver := testenv.Program(t, "etcd"), testenv.Program(t, "kube-apiserver")
	files := clitest.New(t)
	start := func(program string, args ...string) {
		cmd := exec.Command(program, args...)
		var log bytes.Buffer
		cmd.Stderr = &log
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			_ = cmd.Process.Kill() // it may have ended by itself
			if _ = cmd.Wait(); t.Failed() {
				t.Logf("%s:\n%s", program, log.Bytes()[max(0, log.Len()-2000):])
			}
		})
	}
	private := testenv.Must(x509.MarshalECPrivateKey(testenv.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))))
	key := files.Write("sa.key", string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: private})))
	store, address := "http://"+freeAddress(), freeAddress()
	_, port, _ := net.SplitHostPort(address)
	c := &cluster{"https://" + address, files.Path("tls/apiserver.crt"), t}
	start(etcd, "--data-dir", files.Path("etcd"), "--listen-client-urls", store, "--advertise-client-urls", store, "--listen-peer-urls", "http://"+freeAddress())
	start(apiserver, "--etcd-servers", store, "--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1", "--endpoint-reconciler-type", "none",
		"--secure-port", port, "--cert-dir", files.Path("tls"), "--token-auth-file", files.Write("tokens.csv", adminToken+",admin,1,system:masters\n"),
		"--authorization-mode", "RBAC", "--service-account-issuer", c.url, "--service-account-key-file", key, "--service-account-signing-key-file", key)
	return c
}

type object struct {
	Metadata struct{ UID string }
	Status   struct{ Token string }
}

// must repeats a call on the service accounts until the server is ready for it.
func (c *cluster) must(method, path, body string) (o object) {
	c.t.Helper()
	testenv.Eventually(c.t, "the cluster takes "+method+" "+path, func() bool {
		client, err := targets.Client(c.ca, time.Minute)
		if err != nil {
			return false
		}
		request := testenv.Must(http.NewRequestWithContext(c.t.Context(), method, c.url+"/api/v1/namespaces/default/serviceaccounts"+path, strings.NewReader(body)))
		request.Header.Set("Authorization", "Bearer "+adminToken)
		request.Header.Set("Content-Type", "application/json")
		response, err := client.Do(request)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		return response.StatusCode < 300 && json.NewDecoder(response.Body).Decode(&o) == nil
	})
	return o
}

func TestKubernetes(t *testing.T) {
	t.Parallel()
	c, shop := startCluster(t), clitest.NewShop(t)
	create := func() string { return c.must("POST", "", `{"metadata":{"name":"ci"}}`).Metadata.UID }
	token := func() string { return c.must("POST", "/ci/token", `{"spec":{"audiences":["here"]}}`).Status.Token }
	shop.Publish(fmt.Sprintf("%sworkloads: [{id: pod, version: 1, principal: deployer, issuer: %q, audience: here, kubernetes: {serviceaccount/uid: %s}}]", shop.Policy, c.url, create()))
	servicetest.Configure(t, shop.Home, func(config *home.Config) {
		config.Issuers = []oidc.Config{{URL: c.url, CA: c.ca, Token: targets.Secret{File: shop.Write("discovery", "wrong")}}}
	})
	s, job, first := site{shop, servicetest.Serve(t, shop.Home, "authority")}, clitest.New(t), token()

	job.Says(6, s.join(job, first), "401")
	shop.Write("discovery", adminToken)
	job.Says(0, s.join(job, first), "Joined as deployer")
	shop.Says(0, []string{"show", job.Must("propose", "pay", "--arg", "order=1")}, "namespace default", "service account ci", c.url)

	other := clitest.New(t)
	other.Says(1, s.join(other, first), "already been traded")
	c.must("DELETE", "/ci", "")
	create()
	other.Says(1, s.join(other, token()), "serviceaccount/uid")
}
