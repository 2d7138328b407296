package definitions_test

import (
	"testing"

	"github.com/leveret-mq/leveret/internal/management/definitions"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestLikelySlipsGetWarnings(t *testing.T) {
	report, err := start(t).load(`{
		"exchanges":[{"name":"dead","type":"fanout","arguments":{"x-alternate-exchange":"a"}},{"name":"in","type":"topic","arguments":{"alternate-exchange":"rest"}}],
		"policies":[{"name":"p","pattern":"","definition":{"dead-letter-exchange":"grim"}}],
		"queues":[{"name":"a","arguments":{"x-retry-dealy":5,"x-dead-letter-exchange":"dead"}},
			{"name":"b","arguments":{"x-retry-dealy":5,"team":"x","x-dead-letter-exchange":"nowhere"}}]}`, definitions.Options{VHost: "/"})
	check.OK(t, err)
	var got []string
	for _, w := range report.Warnings {
		got = append(got, w.String())
	}
	check.Equal(t, got, []string{
		"argument 'x-alternate-exchange' of exchange 'dead' in vhost '/': kept, but nothing reads it; did you mean alternate-exchange?",
		"argument 'x-retry-dealy' of queue 'a' in vhost '/' (and 1 more): kept, but nothing reads it; did you mean x-retry-delay?",
		"argument 'team' of queue 'b' in vhost '/': kept, but nothing reads it",
		"queue 'b' in vhost '/': its dead-letter exchange 'nowhere' does not exist, so messages sent there are lost",
		"exchange 'in' in vhost '/': its alternate exchange 'rest' does not exist, so messages sent there are lost",
		"policy 'p' in vhost '/': its dead-letter exchange 'grim' does not exist, so messages sent there are lost",
	})
}

func TestImporterMayUseANewVHostUnlessTheFileSaysWhoMay(t *testing.T) {
	s := start(t)
	for _, file := range []string{
		`{"original_vhost_name":"own","queues":[{"name":"q"}]}`,
		`{"vhosts":[{"name":"listed"}]}`,
		`{"vhosts":[{"name":"theirs"}],"users":[{"name":"ann","password":"a","tags":""}]}`,
	} {
		check.OK(t, check.Err(s.load(file, definitions.Options{Importer: "guest"})))
	}
	guest := s.Admin.FindUser("guest")
	check.Equal(t, []bool{guest.In("own") != nil, guest.In("listed") != nil, guest.In("theirs") != nil}, []bool{true, true, false})
}
