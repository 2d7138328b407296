package console

import (
	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/management/api"
)

func (v *visit) findSession() *signedIn {
	s := v.sessions.find(v.token())
	switch {
	case s == nil || s.ended.Load() != nil || s.loopback && !v.from().IsLoopback():
		return nil
	case !v.broker.Sessions.MayReturn(api.Credentials(v.r, s.user.Name, "")):
		return nil
	}
	if why := v.whyVoid(s); why != "" {
		s.ended.Store(&why)
		return nil
	}
	return s
}

// whyVoid says why what the user signed in with is no longer good, or returns "".
func (v *visit) whyVoid(s *signedIn) string {
	switch local := s.user.Local(); {
	case !local && !v.keepToken(s):
		return "Your access token has expired, and could not be renewed."
	case local && v.broker.Admin.FindUser(s.user.Name) != s.user:
		return "Your user was deleted."
	case local && s.user.Hash() != s.password:
		return "Your password was changed."
	}
	return ""
}

// whySignedOut is for a visit that has no session.
func (v *visit) whySignedOut() string {
	s := v.sessions.find(v.token())
	switch {
	case v.token() == "":
		return "This browser has signed out."
	case s == nil:
		return "The broker has restarted or has a new leader, or 12 hours have passed."
	case s.ended.Load() != nil:
		return *s.ended.Load()
	}
	return "Your sign-in does not hold from this address."
}

// staySignedIn follows a change that the user made, and reports whether that replaced their own password.
func (v *visit) staySignedIn() (replaced bool) {
	s := v.session
	if v.broker.Admin.FindUser(s.user.Name) != s.user || s.user.Hash() == s.password {
		return false
	}
	v.startSession(&signedIn{user: s.user, renewal: s.renewal})
	return true
}

func (v *visit) showSignIn() error {
	p := struct{ Next, SSO, Why string }{Next: ownPage(v.get("next"))}
	p.SSO = v.ssoLink(p.Next)
	if v.token() != "" && v.findSession() == nil {
		p.Why = v.whySignedOut()
	}
	return v.show(page{template: "signin", Title: "Sign in", Data: p})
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
	return v.admit(&signedIn{user: user, renewal: new(renewal), asGuest: user.Name == auth.Guest && form.Get("password") == auth.Guest}, v.get("next"))
}

// admit starts the session of a user who has signed in, and goes on to a page.
func (v *visit) admit(s *signedIn, next string) error {
	if v.api.As(v.r.Context(), s.user).Require(apiOverview) != nil {
		return fault.New(fault.AccessRefused, "the console needs one of the tags management, policymaker, monitoring and administrator")
	}
	v.startSession(s)
	return v.redirect(ownPage(next))
}

// startSession replaces the browser's session. The cookie outlasts it, so that the sign-in page can say that it has ended.
func (v *visit) startSession(s *signedIn) {
	s.loopback = v.from().IsLoopback()
	v.sessions.end(v.token())
	v.setCookie(v.sessions.start(s), int(2*sessionLife.Seconds()))
	v.session = s
}

func (v *visit) signOut() error {
	v.sessions.end(v.token())
	v.setCookie("", -1)
	return v.redirect(link("sign-in"))
}
