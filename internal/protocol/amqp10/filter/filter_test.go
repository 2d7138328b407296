package filter

import (
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/base/amqp10"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

var sample = func() message.Message {
	p := message.Properties{Flags: message.HasMessageID | message.HasTimestamp, MessageID: []byte("order-7"), Timestamp: 1000}
	p.SetHeaders(field.Table(nil).Append("n", field.Int(7)).Append("big", field.Int(1<<62+1)).Append("region", field.String("é_u's")).
		Append("a b]", field.Bool(true)).Append("none", field.Value{Type: 'V'}).Append("amp", field.String("&x")))
	return message.New(&message.Envelope{Properties: p.Append(nil)}, 0)
}()

func described(symbol string, content []byte) amqp10.Value {
	return amqp10.Of(append(amqp10.AppendSized([]byte{amqp10.CodeDescribed}, amqp10.CodeSymbol8, symbol), content...))
}

func sql(text string) amqp10.Value {
	return described("amqp:sql-filter", amqp10.AppendSized(nil, amqp10.CodeString8, text))
}

func matches(t *testing.T, v amqp10.Value) bool {
	t.Helper()
	var f Filter
	known, err := f.Add(v)
	if !known || err != nil {
		t.Fatalf("%s: %v", v, err)
	}
	return f.Match(sample)
}

var truths = map[string][]string{
	"true": {
		"n = 7", "n <> 'a'", "n != 8", "n > 6.5 AND n <= 7", "1 + 2 * 3 = n", "(1 + 2) * 3 - 2 = n", "n / 2 = 3.5", "n % 4 = 3", "-n < 0",
		"big - 1 <> big", "big * 4 > big", "big + big > big", "18446744073709551615 > 18446744073709551614", "18446744073709551615 % 10 = 5",
		"7.0E0 = n", "n IN (1, 3 + 4)", "n NOT IN ('7')", `region = 'é_u''s'`, `region = "é_u's"`, "region > 'a'", "region LIKE '__u%'",
		"region LIKE '%!_%' ESCAPE '!'", "region NOT LIKE 'é.%'", "[a b]]]", "[a b]]] = TRUE", "missing IS NULL", "none IS NULL", "n IS NOT NULL",
		"missing = 1 OR n = 7", "FALSE AND FALSE OR TRUE", "NOT n = 8", "p.message_id = 0x6F726465722D37", "properties.creation_time = 1000000",
		"p.creation_time < UTC()", "h.priority = 4", "a.n = application_properties.n", "n = 7 and true",
	},
	"false":   {"n = '7'", "n > 'a'", "n IN (1)", "missing = 1 AND n = 8", "region LIKE 'é'", "TRUE > FALSE"},
	"unknown": {"missing = 1", "missing <> 1", "n / 0 = 1", "n % 2.0 = 1", "n LIKE '7'", "missing IN (1)", "missing AND TRUE", "FALSE OR n", "region + 1 = 1"},
}

func TestSQL(t *testing.T) {
	for want, expressions := range truths {
		for _, e := range expressions {
			got := "unknown"
			if matches(t, sql(e)) {
				got = "true"
			} else if matches(t, sql("NOT ("+e+")")) {
				got = "false"
			}
			if got != want {
				t.Errorf("%s is %s", e, got)
			}
		}
	}
}

func entry(kind, name string, v field.Value) amqp10.Value {
	return described("amqp:"+kind+"-filter", amqp10.AppendTable(nil, amqp10.CodeSymbol8, field.Table(nil).Append(name, v)))
}

func TestProperties(t *testing.T) {
	for reference, want := range map[string]bool{"order-7": true, "order": false, "&p:ord": true, "&s:-7": true, "&s:ord": false, "&&order-7": false} {
		check.Equal(t, matches(t, entry("properties", "message-id", field.String(reference))), want)
	}
	const application = "application-properties"
	check.Equal(t, matches(t, entry(application, "amp", field.String("&&x"))), true)
	check.Equal(t, matches(t, entry(application, "n", field.Int32(7))), true)
	check.Equal(t, matches(t, entry(application, "n", field.Value{Type: 'V'})), true)
	check.Equal(t, matches(t, entry(application, "missing", field.Value{Type: 'V'})), false)
}

func TestRefusals(t *testing.T) {
	for cause, v := range map[string]amqp10.Value{
		"expected a name or a constant, but found the end": sql("n ="),
		"expected the end, but found 'BETWEEN'":            sql("n BETWEEN 1 AND 2"),
		"cannot read the expression from ''a'":             sql("n = 'a"),
		"'0x1' is not a valid constant":                    sql("n = 0x1"),
		"'h.durable' is not":                               sql("h.durable"),
		"ends with its escape":                             sql("n LIKE '!' ESCAPE '!'"),
		"more than 200 tokens":                             sql(strings.Repeat("(", 201)),
		"at most 4096":                                     sql(strings.Repeat("n", 4097)),
		"no property 'colour'":                             entry("properties", "colour", field.Int(1)),
		"begins with &":                                    entry("properties", "to", field.String("&x")),
		"simple type":                                      entry("properties", "to", field.Array()),
		"has 0 entries":                                    entry("properties", "to", field.Value{}),
	} {
		check.Mentions(t, check.Err(new(Filter).Add(v)), cause)
	}
}

func FuzzSQL(f *testing.F) {
	for _, expressions := range truths {
		for _, e := range expressions {
			f.Add(e)
		}
	}
	f.Fuzz(func(t *testing.T, e string) {
		var is, isNot Filter
		if check.Err(is.Add(sql(e))) != nil {
			return
		}
		if match := is.Match(sample); check.Err(isNot.Add(sql("NOT ("+e+")"))) == nil && match && isNot.Match(sample) && !strings.Contains(strings.ToUpper(e), "UTC") {
			t.Fatalf("%q is both true and false", e)
		}
	})
}
