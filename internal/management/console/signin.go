package console

import (
	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/management/api"
)

func (v *visit) findSession() *signedIn {
	s := v.sessions.find(v.token())
	switch {
	case s == nil || s.loopback && !v.from().IsLoopback():
		return nil
	case !v.broker.Sessions.MayReturn(api.Credentials(v.r, s.user.Name, "")):
		return nil
	case !v.stillHolds(s):
		v.sessions.end(v.token())
		return nil
	}
	return s
}

// stillHolds reports whether what the user signed in with is still good.
func (v *visit) stillHolds(s *signedIn) bool {
	if s.user.Local() {
		return v.broker.Admin.FindUser(s.user.Name) == s.user && s.user.Hash() == s.password
	}
	return v.keepToken(s)
}

func (v *visit) showSignIn() error {
	next := ownPage(v.get("next"))
	return v.show(page{template: "signin", Title: "Sign in", Data: struct{ Next, SSO string }{next, v.ssoLink(next)}})
}

func (v *visit) signIn() error {
	form := v.r.PostForm // never the query, which proxies log
	user, err := v.broker.Sessions.SignIn(api.Credentials(v.r, form.Get("user"), form.Get("password")), v.r.Context().Done())
	switch {
	case err != nil && fault.Of(err).Kind == fault.AccessRefused:
		return fault.New(fault.AccessRefused, "wrong user name or password; guest can sign in only on the broker's own machine, at localhost and through no proxy")
	case err != nil:
		return err
	}
	return v.admit(user, new(renewal), v.get("next"))
}

// admit starts the session of a user who has signed in, and goes on to a page.
func (v *visit) admit(user *auth.User, r *renewal, next string) error {
	if v.api.As(v.r.Context(), user).Require(apiOverview) != nil {
		return fault.New(fault.AccessRefused, "the console needs one of the tags management, policymaker, monitoring and administrator")
	}
	v.sessions.end(v.token())
	v.setCookie(v.sessions.start(&signedIn{user: user, renewal: r, loopback: v.from().IsLoopback()}), int(sessionLife.Seconds()))
	return v.redirect(ownPage(next))
}

func (v *visit) signOut() error {
	v.sessions.end(v.token())
	v.setCookie("", -1)
	return v.redirect(link("sign-in"))
}
