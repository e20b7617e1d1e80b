package kafka

import (
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pawl-sql/pawl/connector"
)

// unsignedToken is what a broker's default validator takes.
func unsignedToken(life time.Duration) string {
	part := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) + "." }
	return part(`{"alg":"none"}`) + part(fmt.Sprintf(`{"sub":"me","exp":%d}`, time.Now().Add(life).Unix()))
}

func TestOAuth(t *testing.T) {
	var issued, outage atomic.Int32
	issuer := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch user, password, _ := r.BasicAuth(); {
		case outage.Load() != 0:
			w.WriteHeader(http.StatusServiceUnavailable)
		case user != "me" || password != "hunter2" || r.PostFormValue("grant_type") != "client_credentials" || r.PostFormValue("scope") != "read write":
			w.WriteHeader(http.StatusUnauthorized)
			must(fmt.Fprintf(w, `{"error":"invalid_client","error_description":%q}`, password+r.PostFormValue("client_secret")))
		default:
			issued.Add(1)
			must(fmt.Fprintf(w, `{"access_token":%q,"expires_in":3600}`, unsignedToken(time.Hour)))
		}
	}))
	issuer.Config.ErrorLog = log.New(io.Discard, "", 0)
	issuer.StartTLS()
	defer issuer.Close()
	file := func(text string) string {
		path := filepath.Join(t.TempDir(), "file")
		check(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	trust := fmt.Sprintf(" ssl.truststore.location=%q", file(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw}))))
	login := `…OAuthBearerLoginModule required clientId="me" clientSecret="hunter2" scope="read write" extension_cluster="a"`
	f := NewTopic(t, 1).plain(idAndName).with(serversOption, Broker(t).Secure, protocolOption, "SASL_SSL", trustStore+".location", Broker(t).Certificate,
		mechanismOption, "OAUTHBEARER", tokenOption, issuer.URL, jaasOption, login+trust+";")

	f.insert(numbered(1))
	if issued.Load() != 1 {
		t.Errorf("the connections of one sink took %d tokens", issued.Load())
	}
	shows(t, f.with(tokenOption, "file://"+file(unsignedToken(time.Hour)+"\n"), jaasOption, "-").rows(), `0 "n"`)

	fails := func(f fixture, says string, lasting bool) {
		t.Helper()
		_, _, err := f.reader(nil).Next()
		if failsWith(t, err, says); errors.Is(err, connector.ErrTransient) == lasting || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%v has the wrong class, or shows a secret", err)
		}
	}
	fails(f.with(jaasOption, strings.Replace(login, "hunter2", "hunter3", 1)+trust), "401 Unauthorized invalid_client", true)
	fails(f.with(jaasOption, login), "ssl.truststore.location in", true)
	fails(f.with(tokenOption, "file://"+t.TempDir()+"/none"), "no such file", true)
	fails(f.with(tokenOption, "file://"+file(unsignedToken(-time.Hour))), "SASL_AUTHENTICATION_FAILED", true)
	outage.Store(1)
	fails(f, "503", false)
}
