package backup_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/management/schema"
	"github.com/leveret-mq/leveret/internal/storage/backup"
	"github.com/leveret-mq/leveret/internal/storage/vfs/sim"
	"github.com/leveret-mq/leveret/internal/storage/vfs/sim/simsql"
	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/leverettest"
)

func filled(t *testing.T, options ...func(*leveret.Config)) *leverettest.Broker {
	b := leverettest.Start(t, options...)
	c := amqptest.Dial(t, b.AMQPURL())
	c.Queue("orders", nil)
	c.Fill("orders", "first second third")
	return b
}

func TestEveryCutAndEveryChangedByteIsRefused(t *testing.T) {
	t.Parallel()
	file := download(t, filled(t).HTTPAddr())
	check.OK(t, check.Err(backup.Verify(bytes.NewReader(file))))
	for at := 0; at < len(file); at += 7 {
		changed := slices.Clone(file)
		changed[at] ^= 1
		for what, bad := range map[string][]byte{"cut": file[:at], "cut at a block": file[:at/512*512], "changed": changed} {
			if _, err := backup.Verify(bytes.NewReader(bad)); err == nil {
				t.Fatalf("a backup that is %s at %d of %d passes", what, at, len(file))
			}
		}
	}
}

func TestRefusedBackupSaysWhyAndLeavesTheDirectoryEmpty(t *testing.T) {
	t.Parallel()
	file, dir := download(t, filled(t).HTTPAddr()), t.TempDir()
	for reason, bad := range map[string][]byte{
		"is empty":                    nil,
		"not a backup":                []byte(`{"queues":[]}`),
		"cut short":                   file[:len(file)-1],
		"goes on after its end":       slices.Concat(file, file),
		"does not match its checksum": bytes.Replace(file, []byte("second"), []byte("Second"), 1),
		"has format 7":                bytes.Replace(file, []byte(`"format":1`), []byte(`"format":7`), 1),
		// The same letters, so that the header's own checksum holds.
		"has an entry 'stnemges/": bytes.Replace(file, []byte("segments/"), []byte("stnemges/"), 1),
	} {
		check.Mentions(t, leveret.Restore(dir, bytes.NewReader(bad)), reason)
	}
	check.OK(t, leveret.Restore(dir, bytes.NewReader(file)))
	check.Mentions(t, leveret.Restore(dir, bytes.NewReader(file)), "is not empty")
	b := leverettest.Start(t, func(c *leveret.Config) { c.DataDir = dir })
	amqptest.Dial(t, b.AMQPURL()).Holds("orders", "first* second* third*")
}

func TestBrokerNeverStartsOnPartOfABackup(t *testing.T) {
	t.Parallel()
	file, disk := download(t, filled(t).HTTPAddr()), sim.New()
	check.OK(t, check.Err(backup.Restore(disk, bytes.NewReader(file), nil)))
	depthAfter := func(cut *sim.Disk) (depth int, err error) {
		defer cut.Close()
		untouched := len(cut.Files()) == 0
		b, err := broker.Open(broker.Config{FS: simsql.On(cut), Logger: slog.New(slog.DiscardHandler)})
		if err != nil {
			return 0, err
		}
		defer b.Close()
		if untouched {
			return 0, io.EOF
		}
		return b.Hosts.Find("/").Totals(nil).Ready, nil
	}
	for cut := range disk.Cuts() {
		if depth, err := depthAfter(cut.PowerCut(uint64(cut.After))); err == nil {
			check.Equal(t, depth, 3)
		}
	}
	depth, err := depthAfter(disk.PowerCut(0))
	check.OK(t, err)
	check.Equal(t, depth, 3)
}

func TestOnlyAnAdministratorMayBackUp(t *testing.T) {
	t.Parallel()
	b := filled(t, func(c *leveret.Config) {
		c.DefinitionsJSON = []byte(`{"users": [{"name": "guest", "password": "guest", "tags": ["monitoring", "policymaker"]}],
			"permissions": [{"user": "guest", "vhost": "/", "configure": ".*", "write": ".*", "read": ".*"}]}`)
	})
	check.Equal(t, get(t, "guest:guest", b.HTTPAddr()).StatusCode, http.StatusUnauthorized) //nolint:bodyclose // get does
}

func TestDamagedMessageFailsTheBackupWithItsCause(t *testing.T) {
	t.Parallel()
	b := filled(t)
	b.Restart()
	segment := filepath.Join(b.DataDir(), "segments", "000000000001")
	contents, err := os.ReadFile(segment)
	check.OK(t, err)
	check.OK(t, os.WriteFile(segment, bytes.Replace(contents, []byte("second"), []byte("Second"), 1), 0o600))
	_, err = backup.Verify(get(t, "guest:guest", b.HTTPAddr()).Body) //nolint:bodyclose // get does
	check.Mentions(t, err, "gave up", "000000000001", "checksum")
}

type cancellingWriter struct{ cancel func() }

func (w cancellingWriter) Write(p []byte) (int, error) {
	w.cancel()
	return len(p), nil
}

func TestCancelledBackupIsRecordedAsThat(t *testing.T) {
	t.Parallel()
	b := filled(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	check.Equal(t, errors.Is(b.Backup(ctx, cancellingWriter{cancel}), context.Canceled), true)
	response, err := http.Get("http://guest:guest@" + b.HTTPAddr() + "/api/events?kind=backup&limit=1")
	check.OK(t, err)
	defer response.Body.Close()
	var records []schema.Event
	check.OK(t, json.NewDecoder(response.Body).Decode(&records))
	check.Equal(t, records[0].Action+": "+records[0].Details, "failed: its reader hung up or cancelled it")
}

func TestEmbeddingProgramBacksUpAnyMemberOneAtATime(t *testing.T) {
	t.Parallel()
	cluster := leverettest.StartCluster(t, 3)
	c := amqptest.Dial(t, cluster.Leader().AMQPURL())
	c.Queue("orders", nil)
	c.Fill("orders", "first second")

	stalled, out := io.Pipe()
	ended := make(chan error, 1)
	go func() { ended <- cluster.Leader().Backup(context.Background(), out) }()
	check.OK(t, check.Err(stalled.Read(make([]byte, 1))))
	follower := cluster.Followers()[0]
	check.Mentions(t, follower.Backup(t.Context(), io.Discard), "another backup")
	stalled.Close()
	check.Mentions(t, check.Receive(t, ended), "closed pipe")

	var file bytes.Buffer
	check.OK(t, follower.Backup(t.Context(), &file))
	check.Equal(t, amqptest.Dial(t, start(t, file.Bytes()).AMQPURL()).Depth("orders"), 2)
}
