package client

import (
	"context"
	"fmt"
	"math"
	"time"

	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

// leastRenewalPause bounds the calls of Config.Credentials in a token's last moments.
const leastRenewalPause = 100 * time.Millisecond

func (c *Conn) credentials(ctx context.Context) (user, password string, err error) {
	if c.config.Credentials == nil {
		return c.config.User, c.config.Password, nil
	}
	select {
	case c.asking <- struct{}{}:
		defer func() { <-c.asking }()
	case <-ctx.Done():
		return "", "", ctx.Err()
	}
	user, password, err = c.config.Credentials(ctx)
	if err != nil {
		return "", "", fmt.Errorf("getting credentials: %w", err)
	}
	return user, password, nil
}

// A token is the one that the broker holds for a link.
type token struct {
	secret  string
	expires time.Time
}

// newToken counts from now, so that it does not matter whether the two sides' clocks agree.
func newToken(secret string, expiresInMs uint64) token {
	const longest = math.MaxInt64 / 2 / uint64(time.Millisecond)
	return token{secret, time.Now().Add(time.Duration(min(expiresInMs, longest)) * time.Millisecond)}
}

// keepToken renews a link's token until the link is down. Halving the time that is left
// suits a source that fails for a while, and one that caches a token until shortly before its end.
func (c *Conn) keepToken(l *link) {
	ctx, cancel := context.WithCancel(c.life)
	defer cancel()
	c.workers.Go(func() {
		<-l.done
		cancel()
	})
	held := newToken(l.secret, l.terms.ExpiresInMs)
	for pause(ctx, max(time.Until(held.expires)/2, leastRenewalPause)) {
		renewed, err := c.renew(ctx, l, held)
		switch {
		case err == nil:
			held = renewed
		case ctx.Err() == nil && l.failure() == nil:
			c.emit(Failed, fmt.Errorf("renewing the token: %w", err))
		}
	}
}

func (c *Conn) renew(ctx context.Context, l *link, held token) (token, error) {
	asking, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	_, secret, err := c.credentials(asking)
	if err != nil || secret == held.secret {
		return held, err
	}
	r := &pb.UpdateSecretRequest{ReqId: c.nextID(), Secret: []byte(secret)}
	response, err := c.callOn(ctx, l, call{id: r.ReqId, envelope: &pb.ClientEnvelope{Kind: &pb.ClientEnvelope_UpdateSecret{UpdateSecret: r}}})
	return newToken(secret, response.GetSecret().GetExpiresInMs()), err
}
