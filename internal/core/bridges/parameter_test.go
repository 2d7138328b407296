package bridges

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func parse(component, value string) (*Parameter, error) {
	return Parse(Key{"/", component, "n"}, []byte(value), nil)
}

func TestABadValueIsRefusedByName(t *testing.T) {
	const shovel = `{"src-uri":"amqp://","dest-uri":"amqp://","src-queue":"a",%s}`
	for keys, want := range map[string]string{
		`"src-exchange":"x"`:                          "cannot go with src-queue",
		`"dest-queue":"a"`:                            "the same queue",
		`"ack-mode":"maybe"`:                          "on-confirm",
		`"ack-mode":"no-ack","src-delete-after":1`:    "no-ack",
		`"src-delete-after":-1`:                       "src-delete-after",
		`"src-prefetch-count":70000`:                  "0 to 65535",
		`"reconnect-delay":"5"`:                       "seconds",
		`"dest-protocol":"amqp10"`:                    "dest-protocol",
		`"dest-publish-properties":{"headers":{}}`:    "'headers'",
		`"publish-properties":{"expiration":"-1"}`:    "'expiration'",
		`"dest-queue-args":{"x-queue-type":"quorum"}`: "needs dest-queue",
		`"internal":true`:                             "protect",
		`"ack_mode":"on-confirm"`:                     "'ack_mode'",
		`"leveret-on-demand":true`:                    "dest-queue",
	} {
		check.Mentions(t, check.Err(parse(ComponentShovel, fmt.Sprintf(shovel, keys))), want)
	}
	for value, want := range map[string]string{
		`5`: "JSON object", `null`: "'uri'", `{"uri":[]}`: "'uri'", `{"uri":"amqp://","max-hops":0}`: "max-hops", `{"uri":"amqp://","ha-policy":"all"}`: "ha-policy",
	} {
		check.Mentions(t, check.Err(parse(ComponentUpstream, value)), want)
	}
	for value, want := range map[string]string{`{}`: "list", `[{}]`: "'upstream'", `[{"upstream":"u","uri":"amqp://"}]`: "'uri'"} {
		check.Mentions(t, check.Err(parse(ComponentSet, value)), want)
	}
}

func TestABadURIIsRefusedAndNotQuoted(t *testing.T) {
	for uri, want := range map[string]string{
		"amqp://u:hidden":                           "malformed",
		"amqp://u:1/hidden@h":                       "malformed",
		"amqp://u:1?hidden@h":                       "malformed",
		"amqp://u:1#hidden@h":                       "malformed",
		"amqp://u:hidden@h:0":                       "port",
		"amqp://u:hidden@:5672":                     "needs a host",
		"amqps://u:hidden@":                         "needs a host",
		"amqp://u:hidden@h?cacertfile=f":            "needs amqps",
		"amqps://h?password=hidden":                 "'password'",
		"amqps://h?depth=1":                         "'depth'",
		"amqps://h?certfile=f":                      "keyfile",
		"amqps://h?verify=hidden":                   "verify_peer",
		"amqps://h?verify=verify_none&cacertfile=f": "without effect",
		"amqps://h?auth_mechanism=external":         "certfile",
		"amqps://h?server_name_indication=disable":  "name",
	} {
		err := check.Err(ParseURI(uri))
		check.Mentions(t, err, want)
		check.Equal(t, strings.Contains(err.Error(), "hidden"), false)
	}
}

func TestAPasswordIsRedactedAndKept(t *testing.T) {
	p, err := parse(ComponentUpstream, `{"uri":"amqp://first:gone@a","uri":["amqps://u:p@ss:%2F@[::1]/v%2F?heartbeat=3","amqp://b"]}`)
	check.OK(t, err)
	check.Equal(t, string(p.Shown), `{"uri":["amqps://u:xxxxx@[::1]/v%2F?heartbeat=3","amqp://b"]}`)
	again, err := Parse(p.Key, p.Shown, p)
	check.OK(t, err)
	check.Equal(t, again, p)
	u := again.Upstream.URIs[0]
	check.Equal(t, []any{u.Password, u.HostPort, u.VHost, u.Heartbeat, u.String()}, []any{"p@ss:/", "[::1]:5671", "v/", 3 * time.Second, "amqps://[::1]/v%2F"})
}
