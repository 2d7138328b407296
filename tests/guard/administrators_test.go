package guard_test

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/usertest"
)

func TestLastAdministratorStays(t *testing.T) {
	s := start(t, spec.Limits{})
	s.addQuickUser("app", "monitoring")
	check.OK(t, usertest.Put(s.Broker, "certified", "", "administrator")) // who cannot use the API
	hash := s.Broker.Admin.FindUser("guest").Hash()
	cookie := s.signInToConsole("guest", direct).cookie
	const refusal = "is the last administrator"
	for _, call := range [][2]string{
		{"DELETE /api/users/guest", ""},
		{"PUT /api/users/guest", `{"password":"new","tags":"monitoring"}`},
		{"PUT /api/users/guest", `{"tags":"administrator"}`},
		{"POST /api/users/bulk-delete", `{"users":["app","nobody","guest","guest"]}`},
		{"POST /api/definitions", `{"users":[{"name":"new","password_hash":"","tags":""},{"name":"guest","password_hash":"","tags":""}]}`},
	} {
		got := s.ask(call[0], direct, basic("guest", "guest"), call[1])
		if got.status != 400 || !strings.Contains(got.body, refusal) {
			t.Fatalf("%s: got %+v", call, got)
		}
	}
	for _, page := range []string{"user/delete", "user/edit"} {
		got := s.ask("POST /console/"+page+"?user=guest", direct, cookie, "")
		if warned := regexp.MustCompile(`name="heeded" value="([^"]*)"`).FindStringSubmatch(got.body); warned != nil {
			got = s.ask("POST /console/"+page+"?user=guest&heeded="+warned[1], direct, cookie, "")
		}
		check.Equal(t, strings.Contains(got.body, refusal), true)
	}
	s.restart()
	check.Equal(t, s.Broker.Admin.FindUser("guest").Hash(), hash)
	check.Equal(t, s.Broker.Admin.FindUser("guest").Tags(), []string{"administrator"})
	check.Equal(t, []bool{s.Broker.Admin.HasUser("app"), s.Broker.Admin.HasUser("new")}, []bool{true, false})

	t.Log("one change may hand the tag on")
	check.OK(t, s.Broker.Admin.Define(&admin.Definitions{Users: []admin.UserDefinition{
		{Name: "guest", Hash: hash}, {Name: "heir", Hash: hash, Tags: []string{"administrator"}},
	}}))
	check.Mentions(t, s.Broker.Admin.DeleteUsers([]string{"heir"}), "'heir' "+refusal)
}

// RabbitMQ exports such a hash for a user who is meant to sign in by certificate.
func TestAdministratorWithAHashOfTheEmptyPasswordDoesNotStandIn(t *testing.T) {
	s := start(t, spec.Limits{})
	importAdministrator := func(name, password string) reply {
		sum := sha256.Sum256([]byte("salt" + password))
		hash := base64.StdEncoding.EncodeToString(append([]byte("salt"), sum[:]...))
		return s.ask("POST /api/definitions", direct, basic("guest", "guest"), fmt.Sprintf(
			`{"users":[{"name":%q,"password_hash":%q,"hashing_algorithm":"rabbit_password_hashing_sha256","tags":["administrator"]}]}`, name, hash))
	}
	const refusal = "'guest' is the last administrator"

	check.Equal(t, importAdministrator("certified", "").status, 204)
	check.Mentions(t, s.Broker.Admin.DeleteUser("guest"), refusal)
	got := importAdministrator("guest", "")
	check.Equal(t, got.status, 400)
	check.Equal(t, strings.Contains(got.body, refusal), true)

	t.Log("with a hash of a real password, it does")
	check.Equal(t, importAdministrator("certified", "secret").status, 204)
	check.OK(t, s.Broker.Admin.DeleteUser("guest"))
	check.Equal(t, s.ask("GET /api/users", direct, basic("certified", "secret"), "").status, 200)
}

func TestOfTwoAdministratorsWhoRemoveEachOtherOneStays(t *testing.T) {
	s := start(t, spec.Limits{})
	s.addQuickUser("ann", "administrator")
	check.OK(t, s.Broker.Admin.DeleteUser("guest"))
	for range 20 {
		s.addQuickUser("ann", "administrator")
		s.addQuickUser("bob", "administrator")
		results := make(chan error)
		go func() { results <- s.Broker.Admin.DeleteUser("ann") }()
		go func() { results <- usertest.Put(s.Broker, "bob", "") }()
		first, second := check.Receive(t, results), check.Receive(t, results)
		check.Mentions(t, errors.Join(first, second), "is the last administrator")
		check.Equal(t, first == nil || second == nil, true)
	}
}
