package cli_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestBackupAndRestore(t *testing.T) {
	t.Parallel()
	s, files := open(t), t.TempDir()
	c := s.dial()
	c.Queue("orders", nil)
	c.Fill("orders", "first second")
	file, dir := filepath.Join(files, "monday.tar"), filepath.Join(t.TempDir(), "new", "data")
	s.run("backup", file).says("backed up")
	s.fails("backup -u guest --password wrong", file).says("was refused")
	s.run("events --kind backup").says("begun", "guest")
	s.fails("backup", files).says("is not a file")
	s.fails("backup", file, "--url", "http://"+s.http+"/wrong").says("has no backup to give", "check --url")
	left, err := os.ReadDir(files)
	check.OK(t, err)
	check.Equal(t, len(left), 1)

	s.run("restore", file, "--data-dir", dir).says("restored 1 queue with 2 messages")
	s.run("check --data-dir", dir).says("no damage: 1 queue, 2 messages")
	s.fails("restore", file, "--data-dir", files).says("is not empty", "monday.tar")

	c.Fill("orders", "third")
	piped, dir := s.run("backup -").stdout, t.TempDir()
	s.reading(piped[:len(piped)/2]).fails("restore - --data-dir", dir).says("cut short")
	s.reading(piped).run("restore - --data-dir", dir).says("3 messages")
	restored, _ := openOn(t, dir)
	check.Equal(t, restored.dial().Depth("orders"), 3)
}

func TestARestoredBrokersLinksWaitForAStart(t *testing.T) {
	t.Parallel()
	s, there := open(t), open(t)
	s.run("shovel set one src-uri=amqp:// src-queue=q dest-queue=q dest-uri=" + there.amqpURL())
	s.run("shovel set two src-uri=amqp:// src-queue=r dest-queue=r dest-uri=" + there.amqpURL())
	s.run("federation upstream set hq uri=" + there.amqpURL())
	dir := t.TempDir()
	s.reading(s.run("backup -").stdout).run("restore - --data-dir", dir).
		says("stopped 2 shovels", "'leveret shovel start --all'", "stopped 1 upstream", "'leveret federation upstream start --all'")

	restored, _ := openOn(t, dir)
	restored.run("shovel list").says("stopped")
	restored.run("federation upstream list").says("STOPPED")
	restored.fails("shovel restart one").says("restored from a backup")
	restored.fails("shovel start").says("either a name or --all")
	restored.run("shovel start one")
	restored.run("shovel start --all").says("started 1 shovel")
	restored.run("federation upstream start --all").says("started 1 upstream")
	restored.run("shovel list").lacks("stopped")
	restored.run("federation upstream list").lacks("STOPPED")
}
