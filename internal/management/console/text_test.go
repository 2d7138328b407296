package console

import (
	"fmt"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestReadable(t *testing.T) {
	maxText := inList.text
	deep := strings.Repeat("[", 100) + strings.Repeat("]", 100)
	for content, want := range map[string]string{
		`{"b":12345678901234567890,"a":["\u8336","\\u8336\u0022:"]}`: "JSON 0 {\n  \"b\": 12345678901234567890,\n  \"a\": [\n    \"茶\",\n    \"\\\\u8336\\u0022:\"\n  ]\n}",
		`{"cut":`:                    `text 0 {"cut":`,
		"42":                         "text 0 42",
		deep:                         "text 0 " + deep,
		"a\x00":                      "binary 0 00000000  61 00                                             |a.|\n",
		strings.Repeat("茶", maxText): fmt.Sprintf("text %d %s", 3*(maxText-maxText/3), strings.Repeat("茶", maxText/3)),
		`["` + strings.Repeat("a", maxText) + `"]`:               "JSON 4 [\n  \"" + strings.Repeat("a", maxText-2),
		"\ufeff" + ` [{ },[],"\u003c\ud83d\ude00\u0000\ud83d"] `: "JSON 0 [\n  {},\n  [],\n  \"<😀\\u0000\\ud83d\"\n]",
	} {
		b := readable([]byte(content), inList)
		got := fmt.Sprintf("%s %d ", b.Kind, b.Omitted)
		for _, token := range b.Tokens {
			got += token.Text
		}
		check.Equal(t, got, want)
	}
}

func TestPairsReadBack(t *testing.T) {
	const text = "n=5\ntext=\"5\"\nyes=true\nempty=\"\"\nurl=a=b <i>\nspace=\" a\"\nlist=[1,\"a\"]"
	table, err := parsePairs("headers", strings.ReplaceAll(text, "\n", "\r\n\n"))
	check.OK(t, err)
	check.Equal(t, pairsText(table), text)
	n, _ := table.Get("n")
	check.Equal(t, n, field.Int(5))

	for _, bad := range []string{"alone", "=1", "a=null", strings.Repeat("n", 256) + "=1"} {
		if _, err := parsePairs("headers", bad); err == nil {
			t.Errorf("%q was taken", bad)
		}
	}
}

func TestSettingsSayWhereTheyCameFrom(t *testing.T) {
	r := newRig(t)
	table := func(text string) field.Table {
		table, err := parsePairs("", strings.ReplaceAll(text, " ", "\n"))
		check.OK(t, err)
		return table
	}
	r.act(func(c *session.Connection, vh *topology.VHost) error {
		return check.Err(c.In(vh).DeclareQueue(spec.Queue{Name: "q", AutoDelete: true, Arguments: table("x-max-length=9 x-retry-delay=5000 x-message-ttl=1000")}))
	})
	check.OK(t, r.Admin.Define(&admin.Definitions{Policies: []spec.Policy{
		{VHost: "/", Name: "usual", Definition: table("max-length=7 retry-delay=1 overflow=reject-publish auto-delete-when=drained")},
		{VHost: "/", Name: "cap", Operator: true, Definition: table("max-length=5 message-ttl=2000")},
	}}))
	var got []string
	for _, s := range settingRows(r.Hosts.Find("/").FindQueue("q").Settings()) {
		got = append(got, fmt.Sprintf("%s: %s, %s %v", s.Name, s.Value, strings.TrimSpace(s.Origin+" "+s.Policy), s.Overridden))
	}
	check.Equal(t, got, []string{
		"x-auto-delete-when: unused, default [drained from usual]", // it is read when a queue is made
		"x-consumer-timeout: 30 min, default []",
		"x-dead-letter-exchange: none, default []",
		"x-delivery-limit: none, default []",
		"x-max-length: 5, operator policy cap [9 from the argument 7 from usual]",
		"x-message-ttl: 1 s, argument [2 s from cap]",
		"x-overflow: reject-publish, policy usual []",
		"x-queue-type: classic, default []",
		"x-retry-delay: 5 s, argument [1 ms from usual]",
	})
}
