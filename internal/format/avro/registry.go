package avro

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/format"
	"github.com/pawl-sql/pawl/internal/keystore"
)

// registry is a client of Confluent's schema registry. Any goroutine may use it.
type registry struct {
	config    format.Config
	addresses []*url.URL
	client    func() (*http.Client, error)

	mu      sync.Mutex
	schemas map[uint32]*schema
	// missing holds when the registry last denied each id that it was waited for.
	missing map[uint32]time.Time
}

// registryLag is how long a node of the registry gets to learn of a new schema. Each answers from
// its own copy of a log, so a record can arrive before its schema does. Tests shorten it.
var registryLag = 10 * time.Second

const (
	registryTimeout = 10 * time.Second
	maxAnswerBytes  = 16 << 20
	maxReferences   = 200
	// schemaNotFound is the registry's own code, which a wrong address does not give.
	schemaNotFound = 40403
	// Registries count their ids up from 1 or 100,001. Bytes that only look like a frame mostly
	// make a far greater one, and are not waited for.
	mostLikelyID = 1 << 24
	missingLasts = time.Minute
)

func newRegistry(c format.Config) (*registry, error) {
	r := &registry{config: c, schemas: map[uint32]*schema{}, missing: map[uint32]time.Time{}}
	for text := range strings.SplitSeq(c.Text("url"), ",") {
		address, err := url.Parse(strings.TrimRight(strings.TrimSpace(text), "/"))
		if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
			return nil, c.Refuse("url", "write it like http://host:8081")
		}
		// Such a password would be taken for a port and a path, which errors repeat.
		if strings.Contains(address.Path+address.RawQuery+address.Fragment, "@") {
			return nil, c.Refuse("url", "write a / ? or # of its password as %%2F %%3F or %%23, or use '%s'", c.Key("basic-auth.user-info"))
		}
		r.addresses = append(r.addresses, address)
	}
	r.client = sync.OnceValues(func() (*http.Client, error) {
		store := func(name string) keystore.Store {
			return keystore.Store{Path: c.Text("ssl." + name + ".location"), Password: c.Text("ssl." + name + ".password")}
		}
		security, err := keystore.TLS(store("truststore"), store("keystore"))
		// Requests are rare, and nothing closes a format.
		transport := &http.Transport{TLSClientConfig: security, Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
		return &http.Client{Transport: transport, Timeout: registryTimeout}, err
	})
	return r, nil
}

// reply holds the fields of every answer that is used.
type reply struct {
	ID         uint32 `json:"id"`
	Schema     string `json:"schema"`
	SchemaType string `json:"schemaType"`
	References []struct {
		Subject string `json:"subject"`
		Version int    `json:"version"`
	} `json:"references"`
	ErrorCode int    `json:"error_code"`
	Message   string `json:"message"`
}

// schema fails with format.ErrService unless the id itself is at fault.
func (r *registry) schema(id uint32) (*schema, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s := r.schemas[id]; s != nil {
		return s, nil
	}
	found, err := r.await(id)
	switch {
	case found.ErrorCode == schemaNotFound:
		return nil, fmt.Errorf("the registry has no schema %d", id)
	case err != nil:
		return nil, err
	case found.SchemaType != "" && found.SchemaType != "AVRO":
		return nil, fmt.Errorf("schema %d is %s, and not Avro", id, found.SchemaType)
	}
	texts, err := r.withReferences(nil, found, map[string]bool{})
	if err != nil {
		return nil, err
	}
	if r.schemas[id], err = parseWritten(texts...); err != nil {
		return nil, connector.Mark(fmt.Errorf("schema %d of the registry: %w", id, err), format.ErrService)
	}
	return r.schemas[id], nil
}

// await asks for a schema until the registry has had time to catch up. The lock is held.
func (r *registry) await(id uint32) (reply, error) {
	deadline := time.Now().Add(registryLag)
	if id > mostLikelyID || time.Since(r.missing[id]) < missingLasts {
		deadline = time.Time{}
	}
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		found, err := r.call(fmt.Sprintf("/schemas/ids/%d", id), nil)
		if found.ErrorCode != schemaNotFound {
			return found, err
		}
		if time.Now().After(deadline) {
			if id <= mostLikelyID {
				r.missing[id] = time.Now()
			}
			return found, err
		}
		time.Sleep(pause)
	}
}

// withReferences appends a schema after all that it refers to.
func (r *registry) withReferences(texts []string, of reply, seen map[string]bool) ([]string, error) {
	for _, reference := range of.References {
		path := fmt.Sprintf("/subjects/%s/versions/%d", url.PathEscape(reference.Subject), reference.Version)
		if seen[path] {
			continue
		}
		if seen[path] = true; len(seen) > maxReferences {
			return nil, fmt.Errorf("its schema refers to more than %d others", maxReferences)
		}
		found, err := r.call(path+"?deleted=true", nil)
		if err == nil {
			texts, err = r.withReferences(texts, found, seen)
		}
		if err != nil {
			return nil, err
		}
	}
	return append(texts, of.Schema), nil
}

// register looks the schema up first, which needs no right to write.
func (r *registry) register(subject, text string) (uint32, error) {
	body, _ := json.Marshal(map[string]string{"schema": text}) // holds only text
	path := "/subjects/" + url.PathEscape(subject)
	found, err := r.call(path, body)
	if err != nil && !errors.Is(err, connector.ErrTransient) {
		found, err = r.call(path+"/versions", body)
	}
	if err != nil {
		return 0, fmt.Errorf("register the schema under %s: %w", subject, err)
	}
	return found.ID, nil
}

func (r *registry) call(path string, body []byte) (answer reply, err error) {
	var denial error
	for _, address := range r.addresses {
		if answer, err = r.callAt(address, path, body); err == nil {
			return answer, nil
		}
		if err = fmt.Errorf("schema registry %s: %w", address.Host, err); answer.ErrorCode == schemaNotFound {
			denial = err // the next node may be further along
		} else if !errors.Is(err, connector.ErrTransient) {
			return answer, connector.Mark(err, format.ErrService)
		}
	}
	if denial != nil {
		answer, err = reply{ErrorCode: schemaNotFound}, denial
	}
	return answer, connector.Mark(err, format.ErrService)
}

func (r *registry) callAt(address *url.URL, path string, body []byte) (answer reply, err error) {
	client, err := r.client()
	if err != nil {
		return answer, err
	}
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	// The credentials stay out of the address, which errors repeat.
	request, err := http.NewRequest(method, address.Scheme+"://"+address.Host+address.EscapedPath()+path, bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	request.Header.Set("Content-Type", "application/vnd.schemaregistry.v1+json")
	r.authorize(request, address.User)
	response, err := client.Do(request)
	if _, distrusted := errors.AsType[*tls.CertificateVerificationError](err); distrusted {
		return answer, fmt.Errorf("%w; check '%s'", err, r.config.Key("ssl.truststore.location"))
	}
	if err != nil {
		return answer, connector.Mark(err, connector.ErrTransient)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if err != nil {
		return answer, connector.Mark(err, connector.ErrTransient)
	}
	malformed := json.Unmarshal(text, &answer) != nil
	err = fmt.Errorf("it answered %s", strings.TrimSpace(response.Status+" "+answer.Message))
	switch status := response.StatusCode; {
	case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests, status == http.StatusRequestTimeout:
		return answer, connector.Mark(err, connector.ErrTransient)
	case status != http.StatusOK:
		return answer, err
	case malformed || answer.ID == 0 && answer.Schema == "":
		return answer, fmt.Errorf("its answer is not that of a registry; check '%s'", r.config.Key("url"))
	}
	return answer, nil
}

func (r *registry) authorize(request *http.Request, inAddress *url.Userinfo) {
	switch c := r.config; {
	case c.Has("bearer-auth.token"):
		request.Header.Set("Authorization", "Bearer "+c.Text("bearer-auth.token"))
	case c.Has("basic-auth.user-info"):
		user, password, _ := strings.Cut(c.Text("basic-auth.user-info"), ":")
		request.SetBasicAuth(user, password)
	case inAddress != nil:
		password, _ := inAddress.Password()
		request.SetBasicAuth(inAddress.Username(), password)
	}
}
