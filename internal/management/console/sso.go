package console

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/management/api"
)

const (
	ssoPath = "sso"
	// ssoCookie holds, while the browser is at the issuer, the sign-in's secret and the page to go on to.
	ssoCookie = "leveret_sso"
	ssoLife   = 15 * time.Minute
	// maxNext keeps that cookie within the 4 KiB that browsers store.
	maxNext = 1 << 10

	renewalTimeout = 15 * time.Second
)

// withSignOn makes a handler of a path that exists only with single sign-on.
func withSignOn(h func(*visit, auth.SingleSignOn) error) handler {
	return func(v *visit) error {
		if signOn := v.broker.Sessions.SingleSignOn(); signOn != nil {
			return h(v, signOn)
		}
		return v.noSuchPage()
	}
}

// ssoLink returns "" without single sign-on. The link is to the console's public URL, whatever
// address the browser came by, since the issuer sends it back there and the cookie must be there too.
func (v *visit) ssoLink(next string) string {
	signOn := v.broker.Sessions.SingleSignOn()
	if signOn == nil {
		return ""
	}
	address := signOn.ConsoleURL()
	address.Path += ssoPath
	address.RawQuery = url.Values{"next": {next}}.Encode()
	return address.String()
}

func (v *visit) setSSOCookie(signOn auth.SingleSignOn, value string, seconds int) {
	public := signOn.ConsoleURL()
	http.SetCookie(v.w, &http.Cookie{
		Name: ssoCookie, Value: value, Path: public.EscapedPath() + ssoPath, MaxAge: seconds,
		HttpOnly: true, Secure: public.Scheme == "https", SameSite: http.SameSiteLaxMode, // the way back starts at another site
	})
}

func (v *visit) beginSSO(signOn auth.SingleSignOn) error {
	secret, next := rand.Text(), ownPage(v.get("next"))
	if len(next) > maxNext {
		next = root
	}
	address, err := signOn.Begin(v.r.Context(), secret)
	if err != nil {
		return v.ssoFailed(err)
	}
	v.setSSOCookie(signOn, url.Values{"secret": {secret}, "next": {next}}.Encode(), int(ssoLife.Seconds()))
	http.Redirect(v.w, v.r, address, http.StatusSeeOther)
	return nil
}

func (v *visit) finishSSO(signOn auth.SingleSignOn) error {
	var begun url.Values
	if cookie, err := v.r.Cookie(ssoCookie); err == nil {
		begun, _ = url.ParseQuery(cookie.Value) // without a secret, Finish refuses
	}
	grant, err := signOn.Finish(v.r.Context(), begun.Get("secret"), v.r.URL.Query(), v.from())
	if err != nil {
		return v.ssoFailed(err)
	}
	v.setSSOCookie(signOn, "", -1)
	credentials := api.Credentials(v.r, "", grant.AccessToken)
	credentials.Bearer = true
	user, err := v.broker.Sessions.SignIn(credentials, v.r.Context().Done())
	switch {
	case err != nil && fault.Of(err).Kind == fault.AccessRefused:
		return fault.New(fault.AccessRefused, "the issuer signed you in, but the broker does not accept its access token; the broker's log says why")
	case err != nil:
		return err
	}
	return v.admit(&signedIn{user: user, renewal: &renewal{refreshToken: grant.RefreshToken}}, begun.Get("next"))
}

func (v *visit) ssoFailed(cause error) error {
	v.broker.Logger().Warn("single sign-on failed", "from", v.from().String(), "reason", cause.Error())
	if errors.Is(cause, auth.ErrIssuerUnreachable) { // the rest describes the operator's network
		return fault.New(fault.ConnectionForced, "single sign-on failed: %v; local users can still sign in", auth.ErrIssuerUnreachable)
	}
	return fault.New(fault.AccessRefused, "single sign-on failed: %v", cause)
}

// A renewal keeps the session of a token's user going.
type renewal struct {
	mu           sync.Mutex // held over the call to the issuer, since a refresh token may work only once
	refreshToken string     // "" if there is none, or it has failed
}

// keepToken reports whether the session's token holds. It replaces one that has expired, if it can.
func (v *visit) keepToken(s *signedIn) bool {
	r := s.renewal
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Now().Before(s.user.Expires()) {
		return true
	}
	spent := r.refreshToken
	if spent == "" {
		return false
	}
	r.refreshToken = ""
	// It outlives the request, or leaving a page could lose the new refresh token.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(v.r.Context()), renewalTimeout)
	defer cancel()
	grant, err := v.broker.Sessions.SingleSignOn().Refresh(ctx, spent)
	if err != nil {
		v.broker.Logger().Info("a console session ends with its token", "user", s.user.Name, "reason", err.Error())
		return false
	}
	if v.broker.Sessions.RenewToken(s.user, grant.AccessToken, ctx.Done()) != nil {
		return false
	}
	r.refreshToken = grant.RefreshToken
	return true
}
