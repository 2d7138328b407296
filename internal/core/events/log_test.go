package events_test

import (
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/storage/vfs/sim"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/coretest"
)

const stored, transient = true, false

type log struct {
	*events.Log
	storage *coretest.Storage
	text    *check.Log
}

func open(t *testing.T, disk *sim.Disk) log {
	s, text := coretest.OpenStorage(t, disk), new(check.Log)
	return log{events.NewLog(s.Storage, s.Gate, slog.New(slog.NewTextHandler(text, nil)), s.Rows), s, text}
}

func (l log) afterPowerCut(t *testing.T) log { return open(t, l.storage.Disk.PowerCut(0)) }

func (l log) names() (names []string) {
	for _, e := range l.NewestFirst(events.Filter{}) {
		names = append(names, e.Name)
	}
	return names
}

func (l log) explains(queue string) bool { return l.WhyMissing(1, spec.KindQueue, queue) != "" }

func happened(queue string, action events.Action) events.Event {
	return events.Event{VHostID: 1, Kind: spec.KindQueue, Name: queue, Action: action, Rule: events.ByRequest}
}

func TestEventsOfStoredObjectsAreSavedTogetherASecondLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := open(t, coretest.NewDisk(t))
		commits := l.storage.Catalog.Commits()
		l.Add(events.Event{
			VHost: "/", VHostID: 1, Kind: spec.KindQueue, Name: "a", Action: events.Parked, Rule: events.ByOwnerExit, Messages: 3,
			Actor: spec.Actor{User: "u", Via: spec.ViaAMQP, Address: "a", Connection: "c"},
		}, stored)
		l.Add(happened("b", events.Created), transient)
		l.Add(happened("c", events.Created), stored)
		check.Equal(t, l.afterPowerCut(t).names(), nil)

		time.Sleep(time.Minute)
		check.Equal(t, l.storage.Catalog.Commits()-commits, 1)
		restarted := l.afterPowerCut(t)
		check.Equal(t, restarted.names(), []string{"c", "a"})
		check.Equal(t, fmt.Sprint(*restarted.NewestFirst(events.Filter{})[1]), fmt.Sprint(*l.NewestFirst(events.Filter{})[2]))
	})
}

func TestEventsThatCouldNotBeSavedGoWithTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := open(t, coretest.NewDisk(t))
		l.storage.Catalog.Fail(1, coretest.ErrRefused)
		l.Add(happened("a", events.Created), stored)
		time.Sleep(time.Minute)
		check.Equal(t, l.afterPowerCut(t).names(), nil)

		l.Add(happened("b", events.Created), stored)
		time.Sleep(time.Minute)
		check.Equal(t, l.afterPowerCut(t).names(), []string{"b", "a"})
	})
}

func TestDeletionExplainsOnlyUntilTheNameIsUsedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := open(t, coretest.NewDisk(t))
		l.Add(happened("gone", events.Deleted), stored)
		l.Add(happened("back", events.Deleted), stored)
		l.Add(happened("back", events.Created), stored)
		l.Save()
		for _, l := range []log{l, l.afterPowerCut(t)} {
			check.Equal(t, l.WhyMissing(1, spec.KindQueue, "gone"), "; deleted at 2000-01-01T00:00:00Z because a client or an operator asked for it")
			check.Equal(t, l.explains("back"), false)
			check.Equal(t, l.WhyMissing(1, spec.KindExchange, "gone"), "")
			check.Equal(t, l.WhyMissing(2, spec.KindQueue, "gone"), "") // in a later virtual host of the same name
		}
	})
}

func TestAnOlderDeletionDoesNotExplainWhatARestartTook(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := open(t, coretest.NewDisk(t))
		l.Add(happened("expired", events.Deleted), stored)
		l.Audit(happened("deleted", events.Deleted))
		l.Add(happened("temporary", events.Deleted), transient)
		for _, name := range []string{"expired", "deleted", "temporary"} {
			l.Add(happened(name, events.Created), transient)
		}
		l.Save()
		restarted := l.afterPowerCut(t)
		check.Equal(t, restarted.explains("expired") || restarted.explains("deleted"), false)
		check.Equal(t, restarted.names(), []string{"deleted", "expired", "deleted", "expired"})
	})
}

func TestOldestEventsLeaveMemoryAndTheCatalog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const kept = 4096
		l := open(t, coretest.NewDisk(t))
		l.Add(happened("oldest", events.Deleted), stored)
		l.Add(happened("second", events.Deleted), stored)
		l.Save()
		l = l.afterPowerCut(t)
		for i := range kept - 1 {
			l.Add(happened(fmt.Sprint(i), events.Created), stored)
		}
		l.Save()

		restarted := l.afterPowerCut(t)
		check.Equal(t, len(restarted.storage.Rows.Events), kept)
		check.Equal(t, restarted.names(), l.names())
		check.Equal(t, []bool{l.explains("oldest"), l.explains("second")}, []bool{false, true})
	})
}
