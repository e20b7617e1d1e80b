package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/pawl-sql/pawl/internal/keystore"
	"github.com/pawl-sql/pawl/internal/refuse"
)

// errNoToken marks a failure to get a token that will not pass.
var errNoToken = errors.New("no token for OAUTHBEARER")

// parseOAuth takes the fields of the JAAS text, under the names that Kafka's Java client gives them.
func parseOAuth(endpoint string, jaas map[string]string, timeout time.Duration) (sasl.Mechanism, error) {
	var token func(context.Context) (string, error)
	switch address, err := url.Parse(endpoint); {
	case err == nil && address.Scheme == "file" && address.Path != "":
		token = func(context.Context) (string, error) { return readToken(address.Path) }
	case err != nil || address.Host == "" || address.User != nil || address.Scheme != "https" && address.Scheme != "http":
		return nil, refuse.Option(tokenOption, "OAUTHBEARER needs it to be like https://host/token or file:///path/token")
	case jaas["clientId"] == "" || jaas["clientSecret"] == "":
		return nil, refuse.Option(jaasOption, `OAUTHBEARER needs it to hold clientId="…" and clientSecret="…"`)
	default:
		token = (&issuer{
			client:  clientcredentials.Config{ClientID: jaas["clientId"], ClientSecret: jaas["clientSecret"], Scopes: strings.Fields(jaas["scope"]), TokenURL: endpoint},
			trust:   keystore.Store{Path: jaas["ssl.truststore.location"], Password: jaas["ssl.truststore.password"]},
			timeout: timeout,
		}).token
	}
	extensions := map[string]string{}
	for field, value := range jaas {
		if name, ok := strings.CutPrefix(field, "extension_"); ok {
			extensions[name] = value
		}
	}
	return oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
		text, err := token(ctx)
		return oauth.Auth{Token: text, Extensions: extensions}, err
	}), nil
}

// readToken is called for each login, since whatever wrote the file also renews it.
func readToken(path string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("%w: %w", errNoToken, err)
	}
	return strings.TrimSpace(string(text)), nil
}

// issuer gets tokens by OAuth's client credentials grant.
type issuer struct {
	client  clientcredentials.Config
	trust   keystore.Store
	timeout time.Duration

	mu      sync.Mutex
	last    string
	renewAt time.Time
}

// token renews halfway through a token's life, since a broker ends a session with its token.
func (i *issuer) token(ctx context.Context) (string, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if time.Now().Before(i.renewAt) {
		return i.last, nil
	}
	security, err := keystore.TLS(i.trust, keystore.Store{})
	if err != nil {
		return "", fmt.Errorf("%w: %w", errNoToken, err)
	}
	transport := &http.Transport{TLSClientConfig: security, Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	token, err := i.client.Token(context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Transport: transport, Timeout: i.timeout}))
	if err != nil {
		return "", explainIssuer(err)
	}
	if i.last = token.AccessToken; !token.Expiry.IsZero() {
		i.renewAt = time.Now().Add(time.Until(token.Expiry) / 2)
	}
	return i.last, nil
}

// explainIssuer leaves out the body of a refusal, which may repeat the request.
func explainIssuer(err error) error {
	if _, distrusted := errors.AsType[*tls.CertificateVerificationError](err); distrusted {
		return fmt.Errorf("%w: %w; name the issuer's authority as ssl.truststore.location in '%s'", errNoToken, err, jaasOption)
	}
	refusal, answered := errors.AsType[*oauth2.RetrieveError](err)
	if !answered {
		return fmt.Errorf("ask for an OAuth token: %w", err)
	}
	err = fmt.Errorf("the token's issuer answered %s", strings.TrimSpace(refusal.Response.Status+" "+refusal.ErrorCode))
	if status := refusal.Response.StatusCode; status >= http.StatusInternalServerError || status == http.StatusTooManyRequests {
		return err
	}
	return fmt.Errorf("%w: %w; check '%s' and '%s'", errNoToken, err, jaasOption, tokenOption)
}
