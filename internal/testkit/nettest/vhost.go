package nettest

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// A VHost is a virtual host in the HTTP API of a Leveret or a RabbitMQ whose administrator is guest.
type VHost struct {
	VHostName string
	caller    *Caller
}

// InVHost takes the HOST:PORT of the API, and a virtual host that exists.
func InVHost(t testing.TB, address, name string) VHost {
	return VHost{name, &Caller{t, "http://" + address + "/api/", "guest", &http.Transport{DisableKeepAlives: true}}}
}

// NewVHost makes one in which guest has every permission, and deletes it when the test ends.
func NewVHost(t testing.TB, address string) VHost {
	v := InVHost(t, address, uniqueName())
	v.API("PUT vhosts/V", "")
	t.Cleanup(func() { v.API("DELETE vhosts/V", "") })
	v.Permit("guest", ".*", ".*", ".*")
	return v
}

func uniqueName() string { return "leveret-test-" + rand.Text() }

// TryAPI makes a request such as "GET queues/V", where V is the virtual host.
func (v VHost) TryAPI(request, body string) (status int, answer string) {
	v.caller.T.Helper()
	got, err := v.caller.Try(strings.Replace(request, "/V", "/"+url.PathEscape(v.VHostName), 1), body, "Content-Type: application/json")
	check.OK(v.caller.T, err)
	return got.Status, got.Body
}

// API is TryAPI for a request that must succeed.
func (v VHost) API(request, body string) string {
	v.caller.T.Helper()
	status, answer := v.TryAPI(request, body)
	if status >= http.StatusMultipleChoices {
		v.caller.T.Fatalf("%s: %d %s", request, status, answer)
	}
	return answer
}

// Permit sets a user's permissions.
func (v VHost) Permit(user, configure, write, read string) {
	v.caller.T.Helper()
	v.API("PUT permissions/V/"+user, fmt.Sprintf(`{"configure":%q,"write":%q,"read":%q}`, configure, write, read))
}

// NewUser returns the name of one with no permission, until the test ends. Its password is its name.
func (v VHost) NewUser() string {
	name := uniqueName()
	v.API("PUT users/"+name, `{"tags":"",`+quickPassword(name)+`}`)
	v.caller.T.Cleanup(func() { v.API("DELETE users/"+name, "") })
	return name
}
