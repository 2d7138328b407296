package issuertest

import (
	"crypto/rand"
	"maps"
	"net/http"
	"net/url"

	"golang.org/x/oauth2"
)

// The only client that the issuer knows.
const (
	ClientID     = "console"
	ClientSecret = "the-console's-secret"
)

// A request is the query of an authorization request.
type request = url.Values

// SignsIn sets the claims of the access tokens that browsers and refreshes get. With nil they are refused.
func (i *Issuer) SignsIn(person Claims) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.person = person
}

// EditsIDTokens replaces some claims of ID tokens.
func (i *Issuer) EditsIDTokens(edit Claims) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.idEdit = edit
}

// remember returns a code or a refresh token, or "" if nobody may sign in.
func (i *Issuer) remember(asked request) string {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.person == nil {
		return ""
	}
	key := rand.Text()
	i.grants[key] = asked
	return key
}

func (i *Issuer) redeem(key string) (asked request, person, idEdit Claims) {
	i.mu.Lock()
	defer i.mu.Unlock()
	asked = i.grants[key]
	delete(i.grants, key)
	return asked, i.person, i.idEdit
}

func (i *Issuer) authorize(w http.ResponseWriter, r *http.Request) {
	asked := r.URL.Query()
	if asked.Get("client_id") != ClientID || asked.Get("response_type") != "code" || asked.Get("code_challenge_method") != "S256" {
		http.Error(w, "not an authorization request with PKCE of a known client", http.StatusBadRequest)
		return
	}
	back := url.Values{"state": {asked.Get("state")}}
	if code := i.remember(asked); code != "" {
		back.Set("code", code)
	} else {
		back.Set("error", "access_denied")
	}
	http.Redirect(w, r, asked.Get("redirect_uri")+"?"+back.Encode(), http.StatusFound)
}

func (i *Issuer) grant(w http.ResponseWriter, r *http.Request) {
	if id, secret, _ := r.BasicAuth(); id != ClientID || secret != url.QueryEscape(ClientSecret) {
		answer(w, http.StatusUnauthorized, Claims{"error": "invalid_client"})
		return
	}
	asked, person, idEdit := i.redeem(r.FormValue("code") + r.FormValue("refresh_token"))
	proven := r.FormValue("grant_type") == "refresh_token" ||
		oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) == asked.Get("code_challenge") && r.FormValue("redirect_uri") == asked.Get("redirect_uri")
	if asked == nil || person == nil || !proven {
		answer(w, http.StatusBadRequest, Claims{"error": "invalid_grant"})
		return
	}
	id := Claims{"aud": ClientID, "nonce": asked.Get("nonce")}
	maps.Copy(id, idEdit)
	answer(w, http.StatusOK, Claims{"token_type": "Bearer", "access_token": i.Token(person), "id_token": i.Token(id), "refresh_token": i.remember(asked)})
}
