package catalog_test

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/leveret-mq/leveret/internal/storage/catalog"
	"github.com/leveret-mq/leveret/internal/storage/vfs/sim"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestPutReplacesARowAndKeepsThoseThatReferToIt(t *testing.T) {
	want := mustLoad(t, killedAfter(t))
	want.VHosts[0].Name = "renamed"
	want.Exchanges[0] = catalog.Exchange{ID: 2, VHost: 1, Name: "x", Type: "x-delayed-message", Durable: true, DelayLog: 9, InGrace: true}
	want.Queues[0] = catalog.Queue{
		ID: 1, VHost: 1, Name: "orders", OnOwnerExit: "keep", InGrace: true,
		TokenSalt: []byte("salt"), TokenHash: []byte("hash"), EarlierTTLs: []byte(odd),
	}
	want.Bindings[0].Key, want.Permissions[0].Write, want.TopicPermissions[0].Read = "k", "w", "r"
	want.Parameters = []catalog.Parameter{{Component: "global", Name: "p", Value: "2"}}
	want.Events = []catalog.Event{{1, 2, 3, 4, "vhost", "kind", odd, "action", "rule", "connection", "user", 5, "via", "address"}}
	want.Audit = []catalog.AuditRecord{{want.Events[0], odd, 6, 7, true}}
	want.Clock, want.ProvisionalGuest, want.LastQueueID = catalog.Clock{Time: 8, Offset: 1}, true, 9

	disk := killedAfter(t, func(c *catalog.Change, _ *catalog.IDs) {
		c.PutBinding(want.Bindings[0])
		c.PutPermission(want.Permissions[0])
		c.PutTopicPermission(want.TopicPermissions[0])
		c.PutQueue(want.Queues[0])
		c.PutExchange(want.Exchanges[0])
		c.PutVHost(want.VHosts[0])
		c.PutParameter(catalog.Parameter{Component: "global", Name: "p", Value: "1"})
		c.PutParameter(want.Parameters[0])
		c.PutEvent(want.Events[0])
		c.PutAuditRecord(catalog.AuditRecord{Event: catalog.Event{Number: 2}})
		c.PutAuditRecord(want.Audit[0])
		c.RemoveAuditRecord(2)
		c.SetClock(want.Clock)
		c.SetProvisionalGuest(true)
	})
	check.Equal(t, mustLoad(t, disk), want)
	check.OK(t, catalog.Rebuild(disk, want, nil))
	check.Equal(t, mustLoad(t, disk), want)
}

func TestRemoveTakesTheRowsThatReferToIt(t *testing.T) {
	for name, test := range map[string]struct {
		remove func(*catalog.Change)
		left   []int // exchanges, queues, bindings, permissions, topic permissions, events
	}{
		"vhost":            {func(c *catalog.Change) { c.RemoveVHost(1) }, []int{0, 0, 0, 0, 0, 1}},
		"exchange":         {func(c *catalog.Change) { c.RemoveExchange(2) }, []int{0, 1, 0, 1, 1, 1}},
		"binding":          {func(c *catalog.Change) { c.RemoveBinding(3) }, []int{1, 1, 1, 1, 1, 1}},
		"user":             {func(c *catalog.Change) { c.RemoveUser("u") }, []int{1, 1, 2, 0, 0, 1}},
		"permission":       {func(c *catalog.Change) { c.RemovePermission("u", 1) }, []int{1, 1, 2, 0, 1, 1}},
		"topic permission": {func(c *catalog.Change) { c.RemoveTopicPermission("u", 1, "x") }, []int{1, 1, 2, 1, 0, 1}},
		"no event":         {func(c *catalog.Change) { c.RemoveEventsBefore(1) }, []int{1, 1, 2, 1, 1, 1}},
		"an event":         {func(c *catalog.Change) { c.RemoveEventsBefore(2) }, []int{1, 1, 2, 1, 1, 0}},
	} {
		t.Run(name, func(t *testing.T) {
			d := mustLoad(t, killedAfter(t, func(c *catalog.Change, _ *catalog.IDs) { test.remove(c) }))
			left := []int{len(d.Exchanges), len(d.Queues), len(d.Bindings), len(d.Permissions), len(d.TopicPermissions), len(d.Events)}
			check.Equal(t, left, test.left)
		})
	}
}

func TestRefusedOrEmptyChangeLeavesNothing(t *testing.T) {
	disk := sim.New()
	c := open(t, disk)
	want, before := mustLoad(t, disk.Kill()), disk.Now()
	check.OK(t, c.Commit(new(catalog.Change)))
	check.Equal(t, disk.Now(), before)

	err := commit(c, func(c *catalog.Change, ids *catalog.IDs) {
		c.SetProvisionalGuest(true)
		addQueue("new")(c, ids)
		addQueue("orders")(c, ids) // the name of another queue
	})
	check.Mentions(t, err, "UNIQUE")
	check.OK(t, commit(c, func(c *catalog.Change, _ *catalog.IDs) { c.RemoveUser("nobody") }))
	check.OK(t, c.Close())
	check.Equal(t, mustLoad(t, disk), want)
}

func TestCommittedIDIsNeverGivenOutAgain(t *testing.T) {
	disk := sim.New()
	c := open(t, disk)
	check.OK(t, commit(c, func(c *catalog.Change, _ *catalog.IDs) {
		c.PutExchange(catalog.Exchange{ID: 50, VHost: 1, DelayLog: 70})
		c.RemoveExchange(50)
	}))
	checkNextAndClose := func(c *catalog.Catalog) {
		t.Helper()
		check.Equal(t, []int64{c.IDs().NewID(), c.IDs().NewLogID()}, []int64{51, 71})
		check.OK(t, errors.Join(c.Close(), disk.Close()))
	}
	checkNextAndClose(c)
	checkNextAndClose(open(t, disk))
	check.OK(t, catalog.Rebuild(disk, mustLoad(t, disk), nil))
	checkNextAndClose(open(t, disk))
}

func TestConcurrentIDsDiffer(t *testing.T) {
	var ids catalog.IDs
	var group sync.WaitGroup
	got := make([]int64, 200)
	for i := range got {
		group.Go(func() { got[i] = ids.NewLogID() })
	}
	group.Wait()
	slices.Sort(got)
	check.Equal(t, len(slices.Compact(got)), 200)
}

func TestSalvageBringsBackNoOldGrace(t *testing.T) {
	q := catalog.Queue{ID: 1, VHost: 1, Name: "orders", InGrace: true}
	disk := killedAfter(t, func(c *catalog.Change, _ *catalog.IDs) { c.PutQueue(q) }, func(c *catalog.Change, _ *catalog.IDs) {
		c.PutQueue(catalog.Queue{ID: 1, VHost: 1, Name: "orders", EarlierTTLs: []byte("newest")})
	})
	log := disk.Files()[logName]
	got := repairWithLog(t, disk, flipped(log, bytes.LastIndex(log, []byte("newest"))))
	q.InGrace = false
	check.Equal(t, got.Queues, []catalog.Queue{q})
}
