package console

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestWhatEndsASession(t *testing.T) {
	for name, end := range map[string]func(*visitor){
		"signing out": func(v *visitor) {
			stolen := v.cookie
			v.post("sign-out")
			v.cookie = stolen
		},
		"its age":        func(*visitor) { time.Sleep(sessionLife) },
		"a new password": func(v *visitor) { v.addUser("ann", "management") },
		"deleting the user, though one like it is made": func(v *visitor) {
			hash := v.Admin.FindUser("ann").Hash()
			check.OK(v.t, v.Admin.DeleteUser("ann"))
			check.OK(v.t, v.Admin.Define(&admin.Definitions{Users: []admin.UserDefinition{{Name: "ann", Hash: hash, Tags: []string{"management"}}}}))
		},
		"leaving loopback": func(v *visitor) { v.from = elsewhere },
		"many newer ones": func(v *visitor) {
			for range maxSessionsEach {
				time.Sleep(time.Second)
				v.signedIn("ann")
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t)
				r.addUser("ann", "management")
				v := r.signedIn("ann")
				check.Equal(t, v.isIn(), true)
				end(v)
				check.Equal(t, v.get("queues", "q", "a/b").Header().Get("Location"), link("sign-in", "next", link("queues", "q", "a/b")))
			})
		})
	}
}

func TestEditingAUserKeepsItsPasswordAndSession(t *testing.T) {
	r := newRig(t)
	r.addUser("ann", "management")
	ann, guest := r.signedIn("ann"), r.signedIn("guest")
	check.Equal(t, guest.post("user/edit?user=ann", "tag-monitoring", "true").Code, http.StatusSeeOther)
	check.Equal(t, r.Admin.FindUser("ann").Tags(), []string{"monitoring"})
	check.Equal(t, ann.isIn(), true)

	guest.post("user/edit?user=ann")
	check.Equal(t, ann.get("").Code, http.StatusForbidden)
}

func TestWhoMaySignIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.addUser("ann", "management")
		r.addUser("app")
		check.Equal(t, r.visitor(elsewhere).signIn("ann"), http.StatusSeeOther)
		check.Equal(t, r.visitor(elsewhere).signIn("guest"), http.StatusForbidden)
		check.Equal(t, r.visitor(loopback).signIn("app"), http.StatusForbidden)
		check.Equal(t, r.visitor(loopback).post("sign-in?user=ann&password=ann").Code, http.StatusForbidden)
	})
}

func TestCookie(t *testing.T) {
	r := newRig(t)
	for _, secure := range []bool{false, true} {
		v := r.visitor(loopback)
		if secure {
			v.site = "https://localhost:15672"
		}
		v.signIn("guest")
		c := v.cookie
		check.Equal(t, fmt.Sprint(c.Name, c.Path, c.HttpOnly, c.Secure, c.SameSite), fmt.Sprint("leveret_15672", root, true, secure, http.SameSiteLaxMode))
	}
}

func TestSessionsAreBounded(t *testing.T) {
	var all sessions
	users := auth.NewDirectory()
	all.open = map[sessionKey]*signedIn{}
	for i := range maxSessions {
		all.open[sessionKey{byte(i), byte(i >> 8)}] = &signedIn{user: users.Put(fmt.Sprint(i), "", nil), expires: time.Now().Add(time.Hour)}
	}
	token := all.start(&signedIn{user: users.Put("ann", "", nil)})
	check.Equal(t, len(all.open), maxSessions)
	check.Equal(t, all.find(token).user.Name, "ann")
}

func TestSignInLeadsOnlyToTheConsole(t *testing.T) {
	for next, want := range map[string]string{
		"/console/queue?name=..&vhost=%2F": "/console/queue?name=..&vhost=%2F",
		"https://other.test/console/users": "/console/users",
		"//other.test/":                    root,
		`/console/../\other.test`:          root,
		"/console/%2e%2e//other.test":      root,
		"javascript:alert(1)":              root,
	} {
		check.Equal(t, ownPage(next), want)
	}
}

func TestAnotherSiteChangesNothing(t *testing.T) {
	r := newRig(t)
	v := r.signedIn("guest")
	for _, site := range []string{"cross-site", "same-site"} {
		v.header.Set("Sec-Fetch-Site", site)
		check.Equal(t, v.post("queue/new", "vhost", "/", "name", "q").Code, http.StatusForbidden)
		check.Equal(t, v.post("sign-out").Code, http.StatusForbidden)
	}
	page := v.get("queue/new", "vhost", "/", "name", "q")
	check.Equal(t, strings.HasPrefix(page.Header().Get("Content-Security-Policy"), "default-src 'none'; script-src 'self'; style-src 'self';"), true)
	check.Equal(t, len(r.Hosts.Find("/").Queues()), 0)

	v.header.Set("Sec-Fetch-Site", "same-origin")
	v.post("queue/new", "vhost", "/", "name", "q")
	check.Equal(t, len(r.Hosts.Find("/").Queues()), 1)
}
