package leveret

import (
	"log/slog"

	"github.com/leveret-mq/leveret/internal/core/auth"
)

// OAuth lets clients sign in with the tokens of an OAuth 2 or OpenID Connect issuer.
type OAuth struct{}

func (OAuth) tokens(*slog.Logger) (auth.Tokens, error) { return nil, nil }
