package cli

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func contentsOf(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	check.OK(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		var contents []byte
		if err == nil && !entry.IsDir() {
			contents, err = os.ReadFile(path)
		}
		files[path] = string(contents)
		return err
	}))
	return files
}

func wantCheck(t *testing.T, status int, says string, args ...string) {
	t.Helper()
	var out bytes.Buffer
	if got := run(&session{ctx: t.Context(), stdout: &out, stderr: &out}, append([]string{"check"}, args...)); got != status || !strings.Contains(out.String(), says) {
		t.Fatalf("got status %d and\n%swant %d and %q", got, &out, status, says)
	}
}

func TestCheckFindsDamageAndRepairsOnlyWhenAsked(t *testing.T) {
	dir := t.TempDir()
	start := func() (*leveret.Broker, *amqptest.Client) {
		b, err := leveret.Start(leveret.Config{DataDir: dir, AMQP: "127.0.0.1:0"})
		check.OK(t, err)
		t.Cleanup(func() { _ = b.Close() }) // if the test has not
		return b, amqptest.Dial(t, "amqp://guest:guest@"+b.AMQPAddr())
	}
	b, c := start()
	const queue = "or\x1bders"
	c.Queue(queue, nil)
	c.Fill(queue, "first second third")
	wantCheck(t, 1, "another broker is using it", "--data-dir", dir)
	check.OK(t, b.Close())
	wantCheck(t, 0, "no damage: 1 queue, 3 messages\n", "--data-dir", dir)

	segment := filepath.Join(dir, "segments", "000000000001")
	damaged := strings.Replace(contentsOf(t, dir)[segment], "second", "secone", 1)
	check.OK(t, os.WriteFile(segment, []byte(damaged), 0o600))
	check.OK(t, os.Remove(filepath.Join(dir, "lock")))
	before := contentsOf(t, dir)
	t.Setenv("LEVERET_REPAIR", "true") // losing messages takes the flag
	wantCheck(t, 1, `lost: 1 message of queue "or\x1bders" in vhost "/", which keeps 2`, "--data-dir", dir)
	wantCheck(t, 1, "damaged: "+segment+" at offset ", "--data-dir", dir)
	check.Equal(t, contentsOf(t, dir), before)

	wantCheck(t, 0, "repaired: ", "--data-dir", dir, "--repair")
	check.Equal(t, contentsOf(t, dir)[filepath.Join(dir, "damaged", "1", "segments-000000000001")], damaged)
	wantCheck(t, 0, "no damage: 1 queue, 2 messages\n", "--data-dir", dir, "--repair")
	_, c = start()
	c.Holds(queue, "first third")
}

func TestCheckCreatesNothing(t *testing.T) {
	dir := t.TempDir()
	wantCheck(t, 1, "cannot use the data directory", "--repair", "--data-dir", filepath.Join(dir, "missing"))
	wantCheck(t, 1, "holds no broker's data", "--repair", "--data-dir", dir)
	check.Equal(t, contentsOf(t, dir), map[string]string{dir: ""})
}
