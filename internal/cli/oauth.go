package cli

import "github.com/leveret-mq/leveret"

type oauthFlags struct{}

func (oauthFlags) config() (leveret.OAuth, error) { return leveret.OAuth{}, nil }
