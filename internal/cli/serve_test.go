package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

const anyPort = "127.0.0.1:0"

func saved(t *testing.T, contents string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "saved")
	check.OK(t, os.WriteFile(path, []byte(contents), 0o600))
	return path
}

func serveArgs(dir string, flags []string) []string {
	return append([]string{"serve", "--data-dir", dir, "--amqp", anyPort, "--native", anyPort, "--http", anyPort}, flags...)
}

// A served is `leveret serve`, running in this process.
type served struct {
	amqp, native, http string
	output             *check.Log
	stop               func()
}

func startServing(t *testing.T, dir string, flags ...string) served {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	output, status := new(check.Log), make(chan int, 1)
	go func() { status <- run(&session{ctx: ctx, stdout: output, stderr: output}, serveArgs(dir, flags)) }()
	stop := sync.OnceFunc(func() {
		cancel()
		if check.Receive(t, status) != 0 {
			t.Error(output)
		}
	})
	t.Cleanup(stop)
	output.Await(t, "msg=started")
	found := regexp.MustCompile(`listening on (.*)`).FindAllStringSubmatch(output.String(), -1)
	return served{found[0][1], found[1][1], found[2][1], output, stop}
}

// failedStart returns all that a serve that must not start says.
func failedStart(t *testing.T, flags ...string) error {
	t.Helper()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	var output check.Log
	if run(&session{ctx: ended, stdout: &output, stderr: &output}, serveArgs(t.TempDir(), flags)) == 0 || strings.Count(output.String(), "\n") != 1 {
		t.Fatalf("%q: want a failure in one line, got %q", flags, &output)
	}
	return errors.New(output.String())
}

func TestFlagComesBeforeVariableBeforeFile(t *testing.T) {
	t.Setenv("LEVERET_CONFIG", saved(t, "\ufeffmax-channels = 1\r\nmax-frame-size = '8KiB'\r\nidentify-as-leveret = true\r\n"))
	t.Setenv("LEVERET_MAX_CHANNELS", "2")
	t.Setenv("LEVERET_MAX_FRAME_SIZE", "16KiB")
	s := startServing(t, t.TempDir(), "--max-channels", "3")
	conn := amqptest.Dial(t, "amqp://"+s.amqp).Conn
	check.Equal(t, conn.Config.ChannelMax, 3)
	check.Equal(t, conn.Config.FrameSize, 16<<10)
	check.Equal(t, conn.Properties["product"], "Leveret")
}

func TestBadFileIsNamedWithKeyAndCause(t *testing.T) {
	for contents, mentions := range map[string][]string{
		"data_dir = 'x'":                {`"data_dir" is not a setting`},
		"[tls]\ncert = 'x'":             {`"tls" is not a setting`},
		"\nlog-level = info":            {"line 2"},
		"log-level = 'loud'":            {"log-level", "debug,info,warn,error"},
		"max-channels = 'many'":         {"max-channels", `"many"`},
		"max-channels = 100000":         {"max-channels", "at most 65535"},
		"max-channels = [1]":            {"max-channels", "whole number"},
		"memory-limit = '1,5GB'":        {"memory-limit", "is not a size"},
		"memory-limit = 256":            {"memory-limit", "at least 1048576"},
		"ack-timeout = 30":              {"ack-timeout", "missing unit"},
		"admin-password-file = 'none'":  {"admin-password-file", "open none"},
		"tls-cert = 'a'\ntls-key = 'b'": {"tls-cert", "open a"},
	} {
		path := saved(t, contents)
		check.Mentions(t, failedStart(t, "--config", path), append(mentions, path)...)
	}
}

func TestBadValueIsNamedAsItWasGiven(t *testing.T) {
	check.Mentions(t, failedStart(t, "--amqp", "5672"), `--amqp: "5672" is not HOST:PORT`)
	t.Setenv("LEVERET_MAX_TABLE_DEPTH", "65")
	check.Mentions(t, failedStart(t), "LEVERET_MAX_TABLE_DEPTH: it is 65")
	check.Mentions(t, failedStart(t, "--max-table-depth", "66"), "--max-table-depth: it is 66")
}

func TestFirstAdministrator(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("LEVERET_ADMIN_USER", "ann")
	t.Setenv("LEVERET_ADMIN_PASSWORD_FILE", saved(t, "s3cret\n"))
	s := startServing(t, dir, "--log-level", "debug", "--handshake-timeout", "1h")
	amqptest.Dial(t, "amqp://ann:s3cret@"+s.amqp).Queue("q", nil)
	s.stop()

	again := startServing(t, dir, "--admin-user", "guest")
	again.output.Await(t, "the first administrator was not made") // so there is no guest
	catalog, err := os.ReadFile(filepath.Join(dir, "catalog.db"))
	check.OK(t, err)
	check.Equal(t, strings.Contains(s.output.String()+again.output.String()+string(catalog), "s3cret"), false)
}

func TestPasswordFile(t *testing.T) {
	for _, contents := range []string{"p w#é", "p w#é\n", "p w#é\r\n  \r\n", "\ufeffp w#é\r\n", "\xff\xfep\x00 \x00w\x00#\x00\xe9\x00\r\x00\n\x00"} {
		password, err := readPassword(saved(t, contents))
		check.OK(t, err)
		check.Equal(t, password, "p w#é")
	}
	for contents, want := range map[string]string{"\n": "is empty", "a\nb": "more than one line", "a \r\n": "white space", "\xe9": "not UTF-8"} {
		check.Mentions(t, check.Err(readPassword(saved(t, contents))), want)
	}
}

func TestNoErrorOrHelpRepeatsAPassword(t *testing.T) {
	for _, flags := range [][]string{
		{"--admin-password", "7777"},
		{"--admin-password", "-7777"},
		{"--admin-password", "two", "7777"},
		{"--admin-pasword=7777"},
		{"--admin-password=7777", "--admin-password-file", saved(t, "7777")},
		{"--admin-password-file", saved(t, "7777\n7777")},
		{"--config", saved(t, "admin-password = 7777")},
		{"--config", saved(t, "admin-password = 7777e7777")},
		{"--config", saved(t, "admin-password = 7777777777777777777777")},
		{"--config", saved(t, "admin-password = ['7777']")},
	} {
		said := strings.ReplaceAll(failedStart(t, flags...).Error(), filepath.Dir(t.TempDir()), "")
		if strings.Contains(said, "777") {
			t.Errorf("%q: %s", flags, said)
		}
	}
	t.Setenv("LEVERET_ADMIN_PASSWORD", "7777")
	var help check.Log
	check.Equal(t, run(&session{ctx: t.Context(), stdout: &help, stderr: &help}, []string{"serve", "--admin-password=7777", "--help"}), 0)
	help.Await(t, "LEVERET_ADMIN_PASSWORD")
	check.Equal(t, strings.Contains(help.String(), "7777"), false)
}

func TestManualListsEverySetting(t *testing.T) {
	var help check.Log
	run(&session{ctx: t.Context(), stdout: &help, stderr: &help}, []string{"serve", "--help"})
	settings, err := os.ReadFile("../../docs/reference/configuration.md")
	check.OK(t, err)
	limits, err := os.ReadFile("../../docs/reference/limits.md")
	check.OK(t, err)
	manual := string(settings) + string(limits)
	flags := regexp.MustCompile(`(?m)^ +--([a-z-]+)`).FindAllStringSubmatch(help.String(), -1)
	check.Equal(t, len(flags) > 20, true)
	for _, flag := range flags {
		if !strings.Contains(manual, "| `"+flag[1]+"` |") {
			t.Errorf("neither configuration.md nor limits.md has a row for %s", flag[1])
		}
	}
}
