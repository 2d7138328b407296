package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
)

// The times between fetches. go-oidc's own key set will not do: it fetches for
// every unknown key id without a pause, and never drops a key by itself.
const (
	leastPause    = time.Second      // however many tokens name unknown keys
	retryPause    = 10 * time.Second // after a failure
	periodicPause = 5 * time.Minute  // bounds the life of a key that the issuer has withdrawn
)

// A knowledge is what the fetches so far have learned. It is never changed, only replaced.
type knowledge struct {
	endpoints *endpoints // nil until they are discovered
	keys      []jose.JSONWebKey
	began     time.Time // the last fetch
	failure   error     // of the last fetch, which then left the rest as it was
	replaced  chan struct{}
}

// endpoints are the part of the issuer's discovery document that is used.
type endpoints struct {
	Authorization string   `json:"authorization_endpoint"`
	Token         string   `json:"token_endpoint"`
	Keys          string   `json:"jwks_uri"`
	AuthMethods   []string `json:"token_endpoint_auth_methods_supported"`
}

// KeepKeys fetches the issuer's keys at once, and again when they are wanted or old, until stop closes.
// Every node of a cluster runs it, so a new leader has the keys even if the issuer is down by then.
func (i *Issuer) KeepKeys(stop <-chan struct{}) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer i.client.CloseIdleConnections()
	go func() {
		<-stop
		cancel()
	}()
	for rediscover := true; ; {
		last := i.known.Load()
		next := i.fetch(ctx, last, rediscover)
		if ctx.Err() != nil {
			return
		}
		i.known.Store(next)
		close(last.replaced)
		i.logChange(last, next)

		pause := periodicPause
		if next.failure != nil {
			pause = retryPause
		}
		due := time.After(pause)
		select {
		case <-time.After(leastPause):
		case <-stop:
			return
		}
		select {
		case <-i.wanted:
			rediscover = false
		case <-due:
			rediscover = true
		case <-stop:
			return
		}
	}
}

func (i *Issuer) logChange(last, next *knowledge) {
	switch {
	case next.failure != nil && last.failure == nil:
		i.config.Logger.Warn("cannot fetch the issuer's keys; those already known still hold", "known", len(next.keys), "error", next.failure.Error())
	case next.failure == nil && (last.failure != nil || last.keys == nil):
		i.config.Logger.Info("fetched the issuer's keys", "issuer", i.config.URL, "keys", len(next.keys))
	}
}

// await returns the first knowledge that is enough, or else that of a fetch which began
// after the call. It fails as soon as a fetch does. What is known already costs no wait.
func (i *Issuer) await(enough func(*knowledge) bool, cancel <-chan struct{}) (*knowledge, error) {
	first, asked := i.known.Load(), time.Now()
	for k := first; ; k = i.known.Load() {
		switch {
		case enough(k):
			return k, nil
		case k != first && k.failure != nil:
			return nil, k.failure
		case k != first && !k.began.Before(asked):
			return k, nil
		}
		select {
		case i.wanted <- struct{}{}:
		default:
		}
		select {
		case <-k.replaced:
		case <-cancel:
			return nil, unreachable(errors.New("the wait for it was cut short"))
		}
	}
}

func (i *Issuer) fetch(ctx context.Context, last *knowledge, rediscover bool) *knowledge {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	next := &knowledge{endpoints: last.endpoints, keys: last.keys, began: time.Now(), replaced: make(chan struct{})}
	uri := i.config.JWKSURI
	var discoveryErr, keysErr error
	if (uri == "" || i.signOn != nil) && (rediscover || last.endpoints == nil) {
		var found *endpoints
		found, discoveryErr = i.discover(ctx)
		next.endpoints = cmp.Or(found, last.endpoints)
	}
	if uri == "" && next.endpoints != nil {
		uri = next.endpoints.Keys
	}
	if uri != "" {
		var keys []jose.JSONWebKey
		keys, keysErr = i.fetchKeys(ctx, uri)
		if keysErr == nil {
			next.keys = keys
		}
	}
	if err := cmp.Or(keysErr, discoveryErr); err != nil {
		next.failure = unreachable(err)
	}
	return next
}

func (i *Issuer) discover(ctx context.Context) (*endpoints, error) {
	found := new(endpoints)
	provider, err := oidc.NewProvider(i.calling(ctx), i.config.URL)
	if err == nil {
		err = provider.Claims(found)
	}
	if err == nil && found.Keys == "" {
		err = errors.New("it has no jwks_uri")
	}
	if err != nil {
		return nil, fmt.Errorf("reading its discovery document: %w", err)
	}
	return found, nil
}

// fetchKeys skips a key that is not for signatures, or is of a kind that is not known here.
func (i *Issuer) fetchKeys(ctx context.Context, uri string) (keys []jose.JSONWebKey, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, uri, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Cache-Control", "no-cache")
	response, err := i.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close() //nolint:errcheck // it was only read
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %s", uri, response.Status)
	}
	var set struct{ Keys []json.RawMessage }
	if err := json.NewDecoder(response.Body).Decode(&set); err != nil {
		return nil, fmt.Errorf("%s is not a set of keys: %w", uri, err)
	}
	if set.Keys == nil {
		return nil, fmt.Errorf("%s is not a set of keys", uri)
	}
	for _, text := range set.Keys {
		var key jose.JSONWebKey
		if json.Unmarshal(text, &key) == nil && key.IsPublic() && key.Use != "enc" {
			keys = append(keys, key)
		}
	}
	return keys, nil
}
