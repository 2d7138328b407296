package oauth

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// earlyBy is how far the issuer's clock may be ahead of the broker's. An expiry has no such leeway.
const earlyBy = time.Minute

// claims are a JSON object of a token. Its members are decoded when they are asked
// for, since each issuer gives them types of its own.
type claims map[string]json.RawMessage

func parseClaims(payload []byte) (c claims, err error) {
	if json.Unmarshal(payload, &c) != nil {
		return nil, errors.New("the token's claims are not a JSON object")
	}
	return c, nil
}

// decode reports false for a value that is missing, null or of another type.
func decode[T any](value json.RawMessage) (T, bool) {
	var decoded *T
	if json.Unmarshal(value, &decoded) != nil || decoded == nil {
		return *new(T), false
	}
	return *decoded, true
}

// text returns "" unless the claim is a string.
func (c claims) text(name string) string {
	text, _ := decode[string](c[name])
	return text
}

// elements returns those of a list, or any other value by itself.
func elements(value json.RawMessage) []json.RawMessage {
	if list, ok := decode[[]json.RawMessage](value); ok {
		return list
	}
	return []json.RawMessage{value}
}

// textsIn returns the strings in a value that is one or a list of them.
func textsIn(value json.RawMessage) (found []string) {
	for _, element := range elements(value) {
		if text, ok := decode[string](element); ok {
			found = append(found, text)
		}
	}
	return found
}

// date reads seconds since 1970.
func (c claims) date(name string) (time.Time, bool) {
	const year9999 = 253_402_300_799
	seconds, ok := decode[float64](c[name])
	return time.UnixMilli(int64(1000 * min(max(seconds, 0), year9999))), ok
}

// at returns the values at a path such as "realm_access.roles", which may lead through
// lists. A claim's own name may have dots in it, as "https://example.com/roles" does.
func (c claims) at(path string) (found []json.RawMessage) {
	if value, ok := c[path]; ok {
		return []json.RawMessage{value}
	}
	for i, r := range path {
		if r != '.' {
			continue
		}
		for _, element := range elements(c[path[:i]]) {
			if inner, ok := decode[claims](element); ok {
				found = append(found, inner.at(path[i+1:])...)
			}
		}
	}
	return found
}

// check refuses a token that is not of this issuer, for this audience and for this moment.
func (c claims) check(issuer, audience string, now time.Time) (expires time.Time, err error) {
	expires, hasExpiry := c.date("exp")
	starts, _ := c.date("nbf")
	audiences := textsIn(c["aud"])
	switch {
	case c.text("iss") != issuer:
		err = fmt.Errorf("the token's issuer is %s, not %s", quote(c.text("iss")), quote(issuer))
	case !slices.Contains(audiences, audience):
		err = fmt.Errorf("the token's audience is %s, not %s", quote(strings.Join(audiences, " ")), quote(audience))
	case !hasExpiry:
		err = errors.New("the token has no expiry (exp)")
	case !now.Before(expires):
		err = fmt.Errorf("the token expired at %s", expires.UTC().Format(time.RFC3339))
	case now.Add(earlyBy).Before(starts):
		err = fmt.Errorf("the token is not valid before %s", starts.UTC().Format(time.RFC3339))
	}
	return expires, err
}
