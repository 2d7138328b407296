package cli_test

import (
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/testkit/issuertest"
)

func TestCommandsTakeAToken(t *testing.T) {
	t.Parallel()
	issuer := issuertest.Start(t)
	s := open(t, "--config", shell{t: t}.file(`
		oauth-issuer = "`+issuer.URL+`"
		oauth-resource-server-id = "rabbitmq"
		oauth-scope-prefix = ""
		oauth-additional-scopes-key = "roles realm_access.roles"
		oauth-scope-aliases = ["operator=tag:monitoring configure:*/* read:*/*", "sender=write:*/*"]
		oauth-preferred-username-claims = "email"
	`))
	token := issuer.Token(issuertest.Claims{"email": "ann@example.com", "realm_access": issuertest.Claims{"roles": []string{"operator", "sender"}}})

	s.run("queue declare jobs --token", token)
	s.with("LEVERET_TOKEN=" + token).run("publish jobs hello")
	s.run("consume jobs --count 1 --token-file", s.file("\ufeff"+token+"\r\n")).says("hello")
	s.fails("user list --token", token).says("the token was refused: Not administrator user")
	s.fails("queue list --token", issuer.Token(issuertest.Claims{"exp": -time.Minute})).says("the token was refused", "log says why").lacks("eyJ")
	for _, wrapped := range []string{"Bearer " + token, `"` + token + `"`, `{"access_token":"` + token + `"}`} {
		s.fails("queue list --token-file", s.file(wrapped)).says("only the token itself").lacks("eyJ")
	}
	s.with("LEVERET_PASSWORD=guest").fails("queue list --token", token).says("both a password and a token")

	s.fails("serve --oauth-resource-server-id mq --oauth-issuer http://login.invalid --data-dir", t.TempDir()).says("--oauth-issuer:", "must use https")
	s.fails("serve --oauth-scope-aliases admin --data-dir", t.TempDir()).says("--oauth-scope-aliases:", "ALIAS=SCOPE")
}
