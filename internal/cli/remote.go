package cli

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/management/schema"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
)

// A remote is the flags that say which broker a client command calls, and the means to call it.
type remote struct {
	URL          string        `name:"url" env:"LEVERET_URL" default:"http://127.0.0.1:15672" placeholder:"URL" help:"The management API, by default ${default}"`
	User         string        `short:"u" env:"LEVERET_USER" placeholder:"NAME" help:"Who signs in, by default guest. The password is asked for unless it is given"`
	Password     secret        `env:"LEVERET_PASSWORD" placeholder:"PASSWORD" help:"Its password. Other users of the machine can see a command line, so prefer the variable or the file"`
	PasswordFile string        `env:"LEVERET_PASSWORD_FILE" placeholder:"FILE" help:"A file whose one line is its password"`
	Token        secret        `env:"LEVERET_TOKEN" placeholder:"TOKEN" help:"An OAuth 2 access token, in place of a user and a password. Prefer the variable or the file"`
	TokenFile    string        `env:"LEVERET_TOKEN_FILE" placeholder:"FILE" help:"A file whose one line is the token. It is read for each request"`
	VHost        string        `name:"vhost" short:"V" env:"LEVERET_VHOST" placeholder:"NAME" help:"The virtual host. Without it, lists cover all of them and other commands use /"`
	CA           string        `name:"ca" env:"LEVERET_CA" placeholder:"FILE" help:"PEM authorities to trust, in place of the system's"`
	Cert         string        `env:"LEVERET_CERT" placeholder:"FILE" help:"A PEM certificate to show to the broker"`
	Key          string        `name:"cert-key" env:"LEVERET_CERT_KEY" placeholder:"FILE" help:"Its PEM private key"`
	Timeout      time.Duration `default:"2m" placeholder:"DURATION" help:"How long an HTTP request may take (${default})."`
	JSON         bool          `name:"json" help:"Print JSON, for scripts."`

	*session `kong:"-"`
	base     *url.URL // without a user
	urlGiven bool     // it is not the default
	secure   *tls.Config
	client   *http.Client
}

// maxAnswer bounds what a server can make this process hold.
const maxAnswer = 1 << 30

// AfterApply is called by kong, and hands the remote to the command's Run.
func (r *remote) AfterApply(parsed *kong.Context, s *session) (err error) {
	r.session = s
	parsed.Bind(r)
	r.urlGiven = slices.ContainsFunc(parsed.Flags(), func(f *kong.Flag) bool { return f.Name == "url" && f.Default != r.URL })
	r.base, err = amqpclient.ParseURL(r.URL, "http", "https")
	if err != nil {
		return fmt.Errorf("--url: %w", err)
	}
	r.User = cmp.Or(r.base.User.Username(), r.User)
	if password, ok := r.base.User.Password(); ok {
		r.Password, r.PasswordFile = secret(password), ""
	}
	r.base.User = nil
	r.secure, err = r.tlsConfig()
	if err != nil {
		return err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = r.secure.Clone()
	// A redirect could turn a request into one about another object.
	r.client = &http.Client{Transport: transport, Timeout: r.Timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return nil
}

func (r *remote) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{}
	if r.CA != "" {
		roots, err := readAuthorities(r.CA)
		if err != nil {
			return nil, fmt.Errorf("--ca: %w", err)
		}
		config.RootCAs = roots
	}
	if (r.Cert == "") != (r.Key == "") {
		return nil, errors.New("a client certificate needs both --cert and --cert-key")
	}
	if r.Cert != "" {
		cert, certErr := readPEM(r.Cert)
		key, keyErr := readPEM(r.Key)
		pair, err := tls.X509KeyPair(cert, key)
		if err := cmp.Or(certErr, keyErr, err); err != nil {
			return nil, fmt.Errorf("--cert and --cert-key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func readAuthorities(path string) (*x509.CertPool, error) {
	text, err := readPEM(path)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no certificate", path)
	}
	return roots, nil
}

func (r *remote) hasToken() bool { return r.Token != "" || r.TokenFile != "" }

// findToken reads the file anew each time, since whatever keeps it fresh may have replaced it.
func (r *remote) findToken() (token string, err error) {
	switch {
	case r.Token != "" && r.TokenFile != "":
		return "", errors.New("both a token and a token file are given, by flag or variable; keep one")
	case r.Password != "" || r.PasswordFile != "":
		return "", errors.New("both a password and a token are given, by flag or variable; keep one")
	case r.TokenFile != "":
		token, err = readPassword(r.TokenFile)
	default:
		token = strings.TrimSpace(string(r.Token))
	}
	if strings.ContainsAny(token, " \t\r\n\"'{") { // RFC 6750 allows none of these in a token
		return "", errors.New(`give only the token itself, without "Bearer", quotes or the JSON of the issuer's answer`)
	}
	return token, err
}

// credentials returns a user and its password, or no user and a token.
func (r *remote) credentials() (user, password string, err error) {
	if r.hasToken() {
		password, err = r.findToken()
		return "", password, err
	}
	err = r.findPassword()
	return r.User, string(r.Password), err
}

// findPassword settles User and Password, unless there is a token. It waits until they are needed, since it may ask.
func (r *remote) findPassword() (err error) {
	password := string(r.Password)
	switch {
	case r.hasToken():
		return nil
	case password != "" && r.PasswordFile != "":
		return errors.New("both a password and a password file are given, by flag or variable; keep one")
	case r.PasswordFile != "":
		password, err = readPassword(r.PasswordFile)
	case password != "":
	case r.User == "":
		password = "guest"
	case isTerminal(os.Stdin):
		password, err = r.ask("Password of " + r.User)
	default:
		return fmt.Errorf("user %s needs a password: set LEVERET_PASSWORD or pass --password-file", fault.Quote(r.User))
	}
	r.User, r.Password, r.PasswordFile = cmp.Or(r.User, "guest"), secret(password), ""
	return err
}

func (r *remote) vhost() string { return cmp.Or(r.VHost, "/") }

// An endpoint is a path under /api and its query.
type endpoint struct {
	segments []string
	query    url.Values
}

func at(segments ...string) endpoint { return endpoint{segments, url.Values{}} }

// across is a list, of one virtual host if one is named.
func (r *remote) across(kind string) endpoint {
	if r.VHost == "" {
		return at(kind)
	}
	return at(kind, r.VHost)
}

// when adds a flag to the query if it is set.
func (e endpoint) when(set bool, name string) endpoint {
	if set {
		e.query.Set(name, "true")
	}
	return e
}

func (e endpoint) under(base *url.URL) (string, error) {
	parts := []string{strings.TrimSuffix(strings.TrimRight(base.String(), "/"), "/api"), "api"}
	for _, segment := range e.segments {
		switch segment {
		case "":
			return "", errors.New("a name cannot be empty")
		case ".", "..":
			parts = append(parts, strings.Repeat("%2E", len(segment)))
		default:
			parts = append(parts, url.PathEscape(segment))
		}
	}
	return strings.TrimSuffix(strings.Join(parts, "/")+"?"+e.query.Encode(), "?"), nil
}

func (r *remote) get(e endpoint, answer any) error { return r.call(http.MethodGet, e, nil, answer) }
func (r *remote) put(e endpoint, body any) error   { return r.call(http.MethodPut, e, body, nil) }
func (r *remote) delete(e endpoint) error          { return r.call(http.MethodDelete, e, nil, nil) }

// call sends body as JSON, which a []byte is already, and decodes the answer. Either may be nil.
func (r *remote) call(method string, e endpoint, body, answer any) error {
	request, err := r.request(r.ctx, method, e, body)
	if err != nil {
		return err
	}
	response, err := r.client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return noAnswer{fmt.Errorf("no answer from %s: %w", r.base, failed.Err)}
	}
	defer response.Body.Close() //nolint:errcheck // it was only read
	text, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	switch {
	case err != nil:
		return noAnswer{fmt.Errorf("reading the answer of %s: %w", r.base, err)}
	case response.StatusCode >= http.StatusMultipleChoices:
		return r.refusal(e, response, text)
	case answer == nil || response.StatusCode == http.StatusNoContent:
		return nil
	}
	if err := json.Unmarshal(text, answer); err != nil {
		return r.notAnAPI(err)
	}
	return nil
}

func (r *remote) notAnAPI(cause error) error {
	return fmt.Errorf("%s does not answer like a management API: %w", r.base, cause)
}

func (r *remote) request(ctx context.Context, method string, e endpoint, body any) (*http.Request, error) {
	target, err := e.under(r.base)
	if err != nil {
		return nil, err
	}
	user, password, err := r.credentials()
	if err != nil {
		return nil, err
	}
	text, isText := body.([]byte)
	if body != nil && !isText {
		text, err = json.Marshal(body)
		if err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, target, bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	if r.hasToken() {
		request.Header.Set("Authorization", "Bearer "+password)
	} else {
		request.SetBasicAuth(user, password)
	}
	request.Header.Set("Content-Type", "application/json")
	return request, nil
}

// A noAnswer is a request's failure to get a whole answer.
type noAnswer struct{ error }

func (e noAnswer) Unwrap() error { return e.error }

// isOutage reports whether a request failed as it would during a restart or a failover, behind a proxy too.
func isOutage(err error) bool {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused.status >= http.StatusBadGateway && refused.status <= http.StatusGatewayTimeout
	}
	return errors.As(err, new(noAnswer))
}

// A refusal is an answer of the API that is not a success.
type refusal struct {
	status int
	text   string
	body   []byte
}

func (e *refusal) Error() string { return e.text }

func (r *remote) refusal(e endpoint, response *http.Response, body []byte) error {
	var answer schema.Error
	_ = json.Unmarshal(body, &answer) // without a reason, the status is all there is to say
	text := cmp.Or(strings.Join(strings.FieldsFunc(answer.Reason, func(r rune) bool { return r == '\n' }), ": "), response.Status)
	switch {
	case answer.Explanation != "":
		text = answer.Explanation
	case response.StatusCode == http.StatusUnauthorized && r.hasToken() && text == "Not_Authorized":
		text = "the token was refused, and the broker's log says why; it may have expired"
	case response.StatusCode == http.StatusUnauthorized && r.hasToken():
		text = "the token was refused: " + text
	case response.StatusCode == http.StatusUnauthorized:
		text = fmt.Sprintf("user %s was refused: %s", fault.Quote(r.User), text)
	case response.StatusCode == http.StatusNotFound && strings.HasSuffix(text, "Not Found"), answer.Reason == "":
		text = e.segments[0]
		for _, segment := range e.segments[1:] {
			text += " " + fault.Quote(segment)
		}
		text += ": " + response.Status
	}
	return &refusal{response.StatusCode, text, body}
}
