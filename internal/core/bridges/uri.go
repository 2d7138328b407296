package bridges

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
)

// Redacted stands for a password wherever a URI is shown.
const Redacted = "xxxxx"

// A URI is one way to reach an end of a bridge.
type URI struct {
	HostPort       string // empty for this broker, which is reached without a socket
	VHost          string // empty for the default
	User, Password string
	HasPassword    bool

	Heartbeat time.Duration // 0 for none
	Timeout   time.Duration // to connect and sign in
	FrameMax  int           // 0 for the default
	External  bool          // it signs in with its certificate
	TLS       *TLS          // nil for none

	bare string
}

// TLS is the options of an amqps URI. The files are on the broker's machine.
type TLS struct {
	Authorities, Certificate, Key string
	ServerName                    string
	Unverified                    bool
}

// Local reports whether the URI leads to this broker.
func (u URI) Local() bool { return u.HostPort == "" }

// String leaves out the credentials and the options.
func (u URI) String() string { return u.bare }

func (u URI) usesOwner() bool { return u.Local() && u.User == "" }

// ParseURI reads a URI as RabbitMQ's shovels and federation do.
func ParseURI(text string) (URI, error) {
	parsed, err := url.Parse(text)
	switch {
	case !strings.HasPrefix(text, "amqp://") && !strings.HasPrefix(text, "amqps://"):
		return URI{}, errors.New("a URI starts with amqp:// or amqps://")
	// An @ after the host means that a character of the password ended the host early.
	case err != nil, strings.Contains(parsed.EscapedPath()+parsed.RawQuery, "@"), strings.Contains(text, "#"):
		return URI{}, errors.New("the URI is malformed; in a name or a password, write / ? # @ % as %2F %3F %23 %40 %25")
	case strings.Count(parsed.EscapedPath(), "/") > 1:
		return URI{}, errors.New("write a slash in the URI's virtual host as %2F")
	}
	u := URI{
		VHost: strings.TrimPrefix(parsed.Path, "/"), User: parsed.User.Username(), Heartbeat: 10 * time.Second, Timeout: 10 * time.Second,
		bare: parsed.Scheme + "://" + parsed.Host + parsed.EscapedPath(),
	}
	u.Password, u.HasPassword = parsed.User.Password()
	port := "5672"
	if parsed.Scheme == "amqps" {
		port, u.TLS = "5671", new(TLS)
	}
	port = cmp.Or(parsed.Port(), port)
	switch n, err := strconv.ParseUint(port, 10, 16); {
	case err != nil, n == 0:
		return URI{}, errors.New("the URI's port is not from 1 to 65535")
	case parsed.Hostname() != "":
		u.HostPort = net.JoinHostPort(parsed.Hostname(), port)
	case parsed.Host != "", u.TLS != nil:
		return URI{}, errors.New("a URI with a port or with amqps needs a host; for this broker, write amqp://")
	case u.HasPassword && u.User == "":
		return URI{}, errors.New("a URI with a password and no host needs a user")
	}
	err = u.readOptions(parsed.RawQuery)
	return u, err
}

func (u *URI) readOptions(query string) error {
	options, err := url.ParseQuery(query)
	if err != nil {
		return errors.New("the URI's options are malformed")
	}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		for _, value := range options[name] {
			if err := u.readOption(name, value); err != nil {
				return fmt.Errorf("the URI's option %s: %w", fault.Quote(name), err)
			}
		}
	}
	switch t := u.TLS; {
	case t != nil && (t.Certificate == "") != (t.Key == ""):
		return errors.New("the URI needs both certfile and keyfile, or neither")
	case t != nil && t.Unverified && (t.Authorities != "" || options.Get("fail_if_no_peer_cert") == "true"):
		return errors.New("the URI's verify=verify_none would leave its cacertfile or fail_if_no_peer_cert without effect")
	case u.External && (t == nil || t.Certificate == ""):
		return errors.New("the URI's auth_mechanism=external needs amqps, certfile and keyfile")
	}
	return nil
}

func (u *URI) readOption(name, value string) error {
	n, notNumber := strconv.ParseUint(value, 10, 31)
	switch name {
	case "heartbeat":
		u.Heartbeat = time.Duration(min(n, 1<<16-1)) * time.Second
	case "connection_timeout":
		u.Timeout = cmp.Or(time.Duration(n)*time.Millisecond, u.Timeout)
	case "frame_max":
		u.FrameMax = int(n)
	case "channel_max": // a bridge uses one
	case "auth_mechanism":
		u.External = u.External || value == "external"
		return oneOf(value, "plain", "amqplain", "external")
	case "cacertfile", "certfile", "keyfile", "verify", "server_name_indication", "fail_if_no_peer_cert":
		if u.TLS == nil {
			return errors.New("it needs amqps")
		}
		return u.TLS.readOption(name, value)
	default:
		return errors.New("Leveret does not have it") //nolint:staticcheck // a name
	}
	if notNumber != nil {
		return errors.New("it must be a whole number")
	}
	return nil
}

func (t *TLS) readOption(name, value string) error {
	switch name {
	case "cacertfile":
		t.Authorities = value
	case "certfile":
		t.Certificate = value
	case "keyfile":
		t.Key = value
	case "verify":
		t.Unverified = value == "verify_none"
		return oneOf(value, "verify_peer", "verify_none")
	case "server_name_indication":
		t.ServerName = value
		if value == "disable" {
			return errors.New("it must be the name in the server's certificate")
		}
	default: // a verified server always has a certificate
		return oneOf(value, "true", "false")
	}
	return nil
}

func oneOf(value string, choices ...string) error {
	if slices.Contains(choices, value) {
		return nil
	}
	return errors.New("it must be one of " + strings.Join(choices, ", "))
}

// redact takes a URI that has passed ParseURI, so its last @ ends its credentials.
func redact(text string) string {
	scheme, rest, _ := strings.Cut(text, "://")
	at := strings.LastIndexByte(rest, '@')
	if at < 0 {
		return text
	}
	user, password, _ := strings.Cut(rest[:at], ":")
	if password == "" {
		return text
	}
	return scheme + "://" + user + ":" + Redacted + rest[at:]
}

func isRedacted(text string) bool {
	return strings.Contains(text, ":"+Redacted+"@") && redact(text) == text
}
