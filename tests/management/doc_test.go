// Package management_test checks the management API from outside, over HTTP and
// AMQP. Unless a test says otherwise, what it expects is what RabbitMQ 4.2 does.
package management_test

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/leverettest"
)

// An operator calls the API as one user, whose password is the user's name.
type operator struct {
	t      *testing.T
	broker *leverettest.Broker
	user   string
	header http.Header
	client *http.Client
	scheme string
}

// start runs the test in parallel, as guest on a broker of its own.
func start(t *testing.T, options ...func(*leveret.Config)) operator {
	t.Helper()
	t.Parallel()
	transport := &http.Transport{DisableKeepAlives: true} // or a request just after a restart may take a dead connection
	return operator{t, leverettest.Start(t, options...), "guest", nil, &http.Client{Transport: transport, Timeout: check.Patience}, "http"}
}

func (o operator) as(user string) operator {
	o.user = user
	return o
}

func (o operator) with(header, value string) operator {
	o.header = http.Header{header: {value}}
	return o
}

// addUser gives the user RabbitMQ's quick hash, and every right in each virtual host.
func (o operator) addUser(name, tags string, vhosts ...string) operator {
	o.t.Helper()
	sum := sha256.Sum256([]byte("salt" + name))
	hash := base64.StdEncoding.EncodeToString(append([]byte("salt"), sum[:]...))
	o.put("users/"+name, fmt.Sprintf(`{"password_hash":%q,"tags":%q}`, hash, tags))
	for _, vhost := range vhosts {
		o.put("permissions/"+url.PathEscape(vhost)+"/"+name, `{"configure":".*","write":".*","read":".*"}`)
	}
	return o.as(name)
}

func (o operator) amqpURL(vhost string) string {
	return fmt.Sprintf("amqp://%s:%[1]s@%s/%s", o.user, o.broker.AMQPAddr(), url.PathEscape(vhost))
}

func (o operator) dial() *amqptest.Client {
	o.t.Helper()
	return amqptest.Dial(o.t, o.amqpURL("/"))
}

type answer struct {
	status int
	header http.Header
	body   string
}

// call sends a request such as "GET queues/%2F", with its path as it is written.
func (o operator) call(request, body string) answer {
	o.t.Helper()
	method, target, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(o.t.Context(), method, o.scheme+"://"+o.broker.HTTPAddr(), strings.NewReader(body))
	check.OK(o.t, err)
	r.URL.Opaque = "/api/" + target
	if o.header != nil {
		r.Header = o.header.Clone()
	}
	if o.user != "" {
		r.SetBasicAuth(o.user, o.user)
	}
	response, err := o.client.Do(r)
	check.OK(o.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	check.OK(o.t, err)
	return answer{response.StatusCode, response.Header, string(text)}
}

// answers checks the status, and that the body has each of the words.
func (o operator) answers(status int, request, body string, words ...string) answer {
	o.t.Helper()
	a := o.call(request, body)
	if a.status != status {
		o.t.Fatalf("%s: got %d %s, want %d", request, a.status, a.body, status)
	}
	for _, word := range words {
		if !strings.Contains(a.body, word) {
			o.t.Fatalf("%s: %s lacks %q", request, a.body, word)
		}
	}
	return a
}

func (o operator) put(path, body string) {
	o.t.Helper()
	if a := o.call("PUT "+path, body); a.status != 201 && a.status != 204 {
		o.t.Fatalf("PUT %s: %d %s", path, a.status, a.body)
	}
}

func (o operator) delete(path string) {
	o.t.Helper()
	o.answers(204, "DELETE "+path, "")
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	check.OK(t, json.Unmarshal([]byte(text), &value))
	return value
}

// covers reports whether got has all that want has. A null in want asks for absence.
func covers(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		object, ok := got.(map[string]any)
		for name, value := range want {
			ok = ok && covers(object[name], value)
		}
		return ok
	case []any:
		list, ok := got.([]any)
		ok = ok && len(list) == len(want)
		for i := range want {
			ok = ok && covers(list[i], want[i])
		}
		return ok
	}
	return reflect.DeepEqual(got, want)
}

func (o operator) gives(request, body, want string) {
	o.t.Helper()
	if got := o.answers(200, request, body).body; !covers(decode[any](o.t, got), decode[any](o.t, want)) {
		o.t.Fatalf("%s:\ngot  %s\nwant %s", request, got, want)
	}
}

// shows checks that a GET covers want.
func (o operator) shows(path, want string) {
	o.t.Helper()
	o.gives("GET "+path, "", want)
}

// comesToShow is shows for a change that the broker does not announce.
func (o operator) comesToShow(path, want string) {
	o.t.Helper()
	check.Eventually(o.t, path+" shows "+want, func() bool {
		return covers(decode[any](o.t, o.call("GET "+path, "").body), decode[any](o.t, want))
	})
}

// names lists the names in a GET's list, with spaces between them.
func (o operator) names(path string) string {
	o.t.Helper()
	var names []string
	for _, row := range decode[[]struct{ Name string }](o.t, o.answers(200, "GET "+path, "").body) {
		names = append(names, row.Name)
	}
	return strings.Join(names, " ")
}
