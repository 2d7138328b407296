package cli_test

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestVariablesOfOtherCommandsChangeNothing(t *testing.T) {
	t.Parallel()
	s := open(t).with("LEVERET_MAX_CHANNELS=many", "LEVERET_HTTP=:1", "LEVERET_JSON=true", "LEVERET_TRANSIENT=true", "LEVERET_COUNT=x")
	s.run("queue declare q")
	s.run("queue list").says("/ q classic running true")
	s.exits(2, "serve").says("LEVERET_MAX_CHANNELS")
}

func TestFailuresAndMisuseHaveTheirOwnStatus(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.exits(2, "queue").says("expected one of")
	s.exits(2, "queue declare q --arg a={b").says("starts like JSON")
	s.exits(2, "permission set guest --all --read x").says("can't be used together")
	s.fails("queue list --url http://" + s.amqp).says("no answer from")
}

func TestTLS(t *testing.T) {
	t.Parallel()
	donor := httptest.NewTLSServer(nil) // of a certificate for loopback
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	check.OK(t, err)
	both := shell{t: t}.file(string(slices.Concat(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))))
	s := open(t, "--tls-cert", both, "--tls-key", both)
	s = s.with("LEVERET_URL=https://" + s.http)
	s.fails("queue declare q").says("certificate")
	s = s.with("LEVERET_CA=" + both)
	s.run("queue declare q")
	s.run("publish q private")
	check.Equal(t, s.run("consume q").stdout, "private\n")
}

func (s shell) completes(line string) []string {
	return slices.Sorted(strings.FieldsSeq(s.with("COMP_LINE=" + line).run("").stdout))
}

func TestCompletion(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.run("completion bash").says("-C leveret leveret")
	check.Equal(t, s.completes("leveret queue de"), []string{"declare", "delete"})
	check.Equal(t, s.completes("leveret queue delete q --if"), []string{"--if-empty", "--if-unused"})
}

var (
	example = regexp.MustCompile(`(?m)^ {4}.*leveret .*`)
	flag    = regexp.MustCompile(`--[a-z-]+`)
)

func TestEveryClientCommandHasExamplesOfItsOwnFlags(t *testing.T) {
	t.Parallel()
	s := open(t)
	for _, noun := range s.completes("leveret ") {
		if !slices.Contains([]string{"serve", "check", "version"}, noun) {
			s.hasExamples(t, noun)
		}
	}
}

// hasExamples checks a command, or all those under it.
func (s shell) hasExamples(t *testing.T, command string) {
	t.Helper()
	help := s.run(command + " --help").stdout
	if strings.Contains(help, "Usage: leveret "+command+" <command>") {
		for _, verb := range s.completes("leveret " + command + " ") {
			s.hasExamples(t, command+" "+verb)
		}
		return
	}
	own := slices.DeleteFunc(example.FindAllString(help, -1), func(line string) bool { return !strings.Contains(line, "leveret "+command) })
	if len(own) == 0 {
		t.Errorf("leveret %s has no example", command)
	}
	known := flag.FindAllString(example.ReplaceAllString(help, ""), -1)
	for _, used := range flag.FindAllString(strings.Join(own, "\n"), -1) {
		if !slices.Contains(known, used) {
			t.Errorf("leveret %s has no flag %s", command, used)
		}
	}
}
