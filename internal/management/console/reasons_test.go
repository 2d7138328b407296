package console

import (
	"html"
	"net/http"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// The refusals come from the broker itself, so that a change of its words fails here.
func TestRefusalsAreInWords(t *testing.T) {
	r := newRig(t)
	r.addUser("ann", "management")
	check.OK(t, r.Admin.SetPermission("ann", "/", auth.Patterns{"^ann", "", ""}))
	visitors := map[string]*visitor{"guest": r.signedIn("guest"), "ann": r.signedIn("ann")}
	for request, want := range map[string]string{
		"guest queue/new name q x-dead-letter-routing-key k":                       "A dead-letter routing key needs a dead-letter exchange",
		"guest queue/new name q x-queue-type quorum durable on auto_delete on":     "A quorum queue cannot be auto-delete",
		"guest queue/new name q x-queue-type quorum":                               "A quorum queue must be durable",
		"guest queue/new name q x-queue-type quorum durable on x-max-priority 3":   "A quorum queue cannot have the argument 'x-max-priority'",
		"guest queue/new name q x-auto-delete-after 5":                             "The argument 'x-auto-delete-after' needs auto-delete",
		"guest queue/new name q arguments x-overflow=1":                            "The argument 'x-overflow' is not valid: expected text, got long",
		"guest queue/new name q arguments x-dead-letter-exchange=1":                "The argument 'x-dead-letter-exchange' must be text",
		"guest queue/new name amq.q":                                               "Names that start with amq. are the broker's own",
		"guest exchange/new name x type x-delayed-message":                         "An x-delayed-message exchange needs x-delayed-type",
		"guest binding/new source amq.default kind exchange destination amq.topic": "The default exchange cannot be changed or bound",
		"guest user/delete user nobody":                                            "It does not exist",
		"guest permission/edit?vhost=gone user ann":                                "Vhost 'gone' not found",
		"ann queue/new name q":                                                     "You have no configure permission for queue 'q'",
		"ann policy/edit name p":                                                   "This needs a user with the tag policymaker",
	} {
		words := strings.Fields(request)
		if !strings.Contains(words[1], "vhost") {
			words = append(words, "vhost", "/")
		}
		answer := visitors[words[0]].post(words[1], words[2:]...)
		_, text, _ := strings.Cut(html.UnescapeString(answer.Body.String()), `<div class="note bad">`)
		if answer.Code < http.StatusBadRequest || !strings.HasPrefix(text, want) {
			t.Errorf("%s: got %d %.200s, want %s", request, answer.Code, text, want)
		}
	}
}

func TestAnEditFormOffersAnUnusualValue(t *testing.T) {
	v := newRig(t).signedIn("guest")
	v.post("policy/edit", "vhost", "/", "name", "p", "apply-to", "streams", "max-length-bytes", "1000000")
	page := v.get("policy/edit", "vhost", "/", "name", "p").Body.String()
	check.Equal(t, strings.Contains(page, `<option value="streams" selected>`), true)
}
