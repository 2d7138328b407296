package oauth_test

import (
	"net/http"
	"testing"

	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/issuertest"
)

func TestAShovelCannotOutliveATokensRights(t *testing.T) {
	w := start(t)
	const value = `"value":{"src-uri":"amqp://","src-queue":"a","dest-uri":"amqp://","dest-queue":"b"}`
	const put, owned = "PUT parameters/shovel/%2F/s", `{"leveret_owner":"guest",` + value + "}"
	root := bearer(w.token(issuertest.Everything))
	w.api(root, put, "{"+value+"}").is(t, http.StatusBadRequest, "leveret_owner")
	w.api(bearer(w.token("tag:policymaker read:*/*")), put, owned).is(t, http.StatusUnauthorized, "only an administrator")
	c := w.guest()
	c.Queue("a", nil)
	c.Queue("b", nil)
	c.Fill("a", "m")
	w.api(root, put, owned).is(t, http.StatusCreated)
	check.Equal(t, string(c.Await("b").Body), "m")
}
