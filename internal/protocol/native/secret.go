package native

import (
	"time"

	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

// A secretRequest is about the whole connection, so it names no channel and no virtual host.
type secretRequest struct{ *pb.UpdateSecretRequest }

func (secretRequest) GetChannelId() string { return "" } //nolint:revive // the generated name
func (secretRequest) GetVhostName() string { return "" }

func (c *connection) updateSecret(r *pb.UpdateSecretRequest) error {
	response := new(pb.Response)
	return c.answer(secretRequest{r}, response, func() error {
		err := c.core.UpdateSecret(string(r.Secret))
		response.Result = &pb.Response_Secret{Secret: &pb.SecretResult{ExpiresInMs: c.expiresIn()}}
		return err
	})
}

// expiresIn returns the milliseconds that the connection's token has left, or 0 if it has no token.
func (c *connection) expiresIn() uint64 {
	user := c.core.User()
	if user.Local() {
		return 0
	}
	return uint64(max(1, time.Until(user.Expires()).Milliseconds()))
}
