package console

import (
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strings"

	"github.com/leveret-mq/leveret/internal/management/forwarded"
)

// cookieName has the port in it, since browsers share cookies among the brokers of a host.
func (v *visit) cookieName() string {
	return strings.TrimSuffix("leveret_"+(&url.URL{Host: v.r.Host}).Port(), "_")
}

func (v *visit) setCookie(token string, seconds int) {
	http.SetCookie(v.w, &http.Cookie{
		Name: v.cookieName(), Value: token, Path: v.prefix() + root, MaxAge: seconds,
		HttpOnly: true, Secure: forwarded.ClientOf(v.r).Secure, SameSite: http.SameSiteLaxMode, // a link from an alert finds its reader signed in
	})
}

func (v *visit) token() string {
	if cookie, err := v.r.Cookie(v.cookieName()); err == nil {
		return cookie.Value
	}
	return ""
}

func (v *visit) from() netip.Addr {
	from, _ := netip.ParseAddrPort(v.r.RemoteAddr) // the zero address is not loopback
	return from.Addr()
}

// ownPage returns the console's page that an address names, and otherwise the overview.
func ownPage(address string) string {
	u, err := url.Parse(address)
	if err != nil || !strings.HasPrefix(path.Clean(u.Path), root) {
		return root
	}
	return (&url.URL{Path: path.Clean(u.Path), RawQuery: u.RawQuery}).String()
}

func (v *visit) askToSignIn() error {
	v.w.Header().Set("Leveret-Signed-Out", v.whySignedOut()) // forms.js then keeps a page that has been filled in
	next := v.r.RequestURI
	if v.partial() || v.r.Method == http.MethodPost {
		next = strings.Replace(v.r.Referer(), v.prefix()+root, root, 1)
	}
	next = ownPage(next)
	if next == root {
		return v.redirect(link("sign-in"))
	}
	return v.redirect(link("sign-in", "next", next))
}
