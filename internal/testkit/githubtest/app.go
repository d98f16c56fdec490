package githubtest

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/countersign/countersign/internal/testkit/testenv"
)

// AppID is the id of the one app, which is installed on the repository.
const AppID = "4242"

var appKey = sync.OnceValue(func() *rsa.PrivateKey { return testenv.Must(rsa.GenerateKey(rand.Reader, 2048)) })

// AppKey returns the app's private key, as GitHub gives one out.
func AppKey() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(appKey())}))
}

// isApp reports whether a JWT is the app's, and is good now.
func isApp(jwt string) bool {
	var parts [][]byte
	for part := range strings.SplitSeq(jwt, ".") {
		data, _ := base64.RawURLEncoding.DecodeString(part) // what is malformed fails below
		parts = append(parts, data)
	}
	var header struct{ Alg string }
	var claims struct {
		Iss      string
		Iat, Exp int64
	}
	if len(parts) != 3 || json.Unmarshal(parts[0], &header) != nil || json.Unmarshal(parts[1], &claims) != nil {
		return false
	}
	digest, now := sha256.Sum256([]byte(jwt[:strings.LastIndex(jwt, ".")])), time.Now().Unix()
	return rsa.VerifyPKCS1v15(&appKey().PublicKey, crypto.SHA256, digest[:], parts[2]) == nil &&
		header.Alg == "RS256" && claims.Iss == AppID && claims.Iat <= now && now < claims.Exp && claims.Exp <= now+600
}

func (s *Server) asApp(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if jwt := bearer(r); !isApp(jwt) {
			http.Error(w, fmt.Sprintf(`{"message":"Cannot decode %s"}`, jwt), http.StatusUnauthorized)
			return
		}
		next(w, r)
	}
}

func (s *Server) installation(w http.ResponseWriter, _ *http.Request) { reply(w, object{"id": 31}) }

// mint is stricter than GitHub: it makes no token for the whole installation.
func (s *Server) mint(w http.ResponseWriter, r *http.Request) {
	var asked struct{ Repositories []string }
	if json.NewDecoder(r.Body).Decode(&asked) != nil || !slices.Equal(asked.Repositories, []string{"app"}) {
		http.Error(w, `{"message":"Name the repository"}`, http.StatusUnprocessableEntity)
		return
	}
	token := "ghs_CANARY." + strings.Repeat(rand.Text(), 19) + ".x"
	s.state.Tokens = append(s.state.Tokens, token)
	w.WriteHeader(http.StatusCreated)
	reply(w, object{"token": token, "expires_at": time.Now().Add(time.Hour - s.state.TokenAge).UTC().Format(time.RFC3339)})
}
