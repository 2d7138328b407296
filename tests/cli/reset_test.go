package cli_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// serving runs a broker on dir until stop is called.
func serving(t *testing.T, dir string) (s shell, stop func()) {
	b, err := leveret.Start(leveret.Config{DataDir: dir, HTTP: "127.0.0.1:0"})
	check.OK(t, err)
	stop = func() { check.OK(t, b.Close()) }
	t.Cleanup(stop)
	return shell{t: t, env: []string{"LEVERET_URL=http://" + b.HTTPAddr(), "LEVERET_DATA_DIR=" + dir}}, stop
}

func TestResetPassword(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s, stop := serving(t, dir)
	s.run("user declare app --no-password --tag impersonator")
	s.fails("user delete guest").says("user 'guest' is the last administrator")
	s.fails("user tag guest monitoring").says("user 'guest' is the last administrator")
	s.reading("new").fails("reset-password guest").says("another broker is using it")
	stop()

	s.reading("new\n").run("reset-password guest").lacks("made")
	s.reading("new").with("LEVERET_ADMINISTRATOR=true").fails("reset-password gust").says("no user 'gust'; --administrator would make it")
	s.fails("reset-password guest").says("the new password is empty")
	s.run("reset-password app --administrator --new-password-file", s.file("new\n")).lacks("made")
	s.reading("new").run("reset-password rescue --administrator").says("no user 'rescue', so it was made")
	s.run("check").says("no damage")

	s, _ = serving(t, dir)
	s.fails("status").says("was refused")
	s = s.with("LEVERET_PASSWORD=new")
	s.run("user list -u guest").says("app impersonator,administrator", "guest administrator", "rescue administrator")
	s.run("permission list -u rescue").says("rescue .* .* .*").lacks("app")
	s.run("events --audit --kind user -u guest").says("changed user 'guest': password set (via reset-password)",
		"changed user 'app': password set, tags 'administrator,impersonator'; had tags 'impersonator'",
		"created user 'rescue': password set, tags 'administrator'; every permission")
}

func TestResetPasswordMakesNoDirectory(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, path := range []string{dir, filepath.Join(dir, "missing")} {
		shell{t: t, stdin: "new"}.fails("reset-password ann --administrator --data-dir", path).says("cannot use the data directory")
	}
	entries, err := os.ReadDir(dir)
	check.OK(t, err)
	check.Equal(t, len(entries), 0)
}
