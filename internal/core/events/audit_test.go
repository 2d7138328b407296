package events_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/coretest"
)

func purge(queue string, messages int, user string, via spec.Via) events.Event {
	return events.Event{VHostID: 1, Kind: spec.KindQueue, Name: queue, Action: events.Purged, Messages: messages, Actor: spec.Actor{User: user, Via: via}}
}

var newUser = events.Event{Kind: spec.KindUser, Name: "ann", Action: events.Created, Actor: spec.Actor{User: "guest", Via: spec.ViaAPI}}

func (l log) lines(part string) int { return strings.Count(l.text.String(), part) }

func TestALoopPushesOutOnlyItsOwnRecordsAndCannotFloodTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const kept, loop = 2048, 5000
		l := open(t, coretest.NewDisk(t))
		l.Audit(newUser)
		l.Audit(purge("by an operator", 1, "guest", spec.ViaAPI))
		l.Audit(purge("by another", 1, "bob", spec.ViaAMQP))
		l.Audit(purge("large", 150_000, "guest", spec.ViaAMQP))
		for i := range loop {
			l.Audit(purge(fmt.Sprint(i), 1, "guest", spec.ViaAMQP))
			l.Add(happened("churn", events.Created), transient)
			if i == 100 {
				l.Save() // so that some must leave the catalog again
			}
		}
		l.Audit(purge("late", 1, "bob", spec.ViaAMQP))
		time.Sleep(time.Minute)

		restarted := l.afterPowerCut(t)
		names := restarted.names()
		check.Equal(t, []int{len(names), len(restarted.storage.Rows.Audit)}, []int{kept + 2, kept + 2})
		check.Equal(t, names[:2], []string{"late", fmt.Sprint(loop - 1)})
		check.Equal(t, names[kept-2:], []string{"large", "by another", "by an operator", "ann"})
		check.Equal(t, []int{l.lines("msg=audit"), l.lines("name=late"), l.lines("left_out=4900")}, []int{105, 1, 1})
	})
}

func TestARunIsOneRecordUntilItPauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := open(t, coretest.NewDisk(t))
		step := purge("q", 1000, "guest", spec.ViaAPI)
		step.Action = events.Moved
		commits := l.storage.Catalog.Commits()
		for port := range 150 {
			step.Address = fmt.Sprint("10.0.0.1:", port)
			l.Audit(step)
			l.SaveUrgent()
		}
		check.Equal(t, l.storage.Catalog.Commits()-commits, 1)
		check.Equal(t, l.afterPowerCut(t).NewestFirst(events.Filter{})[0].Messages, 1000)
		time.Sleep(2 * time.Minute)
		l.Audit(step)
		l.SaveUrgent()

		records := l.afterPowerCut(t).NewestFirst(events.Filter{})
		check.Equal(t, []int{len(records), records[0].Count, records[1].Count, records[1].Messages}, []int{2, 1, 150, 150_000})
		check.Equal(t, []int{l.lines("msg=audit"), l.lines("messages=150000 count=150")}, []int{3, 1})
	})
}

func TestOnlyAnOperatorWaitsForItsRecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := open(t, coretest.NewDisk(t))
		l.Audit(purge("a", 1, "guest", spec.ViaNative))
		l.SaveUrgent()
		check.Equal(t, l.afterPowerCut(t).names(), nil)
		l.Audit(purge("b", 1, "guest", spec.ViaConsole))
		l.SaveUrgent()
		check.Equal(t, l.afterPowerCut(t).names(), []string{"b", "a"})
	})
}

func TestRecordsThatCouldNotBeSavedAreTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := open(t, coretest.NewDisk(t))
		l.storage.Catalog.Fail(1, coretest.ErrRefused)
		l.Audit(purge("a", 1, "guest", spec.ViaAPI))
		l.SaveUrgent()
		check.Equal(t, l.afterPowerCut(t).names(), nil)
		time.Sleep(time.Minute)
		check.Equal(t, l.afterPowerCut(t).names(), []string{"a"})
	})
}

func TestARecordFollowsTheEventsThatCameDuringItsCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := open(t, coretest.NewDisk(t))
		var change catalog.Change
		keep := l.Stage(&change, newUser)
		l.Add(happened("q", events.Created), stored)
		seen := l.NewestFirst(events.Filter{})
		check.Equal(t, l.names(), []string{"q"})
		check.OK(t, l.storage.Commit(&change))
		keep()
		check.Equal(t, len(l.NewestFirst(events.Filter{After: seen[0].ID})), 1)
		check.Equal(t, l.afterPowerCut(t).names(), []string{"ann"})
		time.Sleep(time.Minute)
		check.Equal(t, l.afterPowerCut(t).names(), []string{"ann", "q"})
	})
}

func TestARecordOfAStoppedBrokerIsLoggedAtTheNextStartOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := coretest.OpenStorage(t, coretest.NewDisk(t))
		long := newUser
		long.Details = strings.Repeat("é", 5000)
		var change catalog.Change
		events.Append(&change, s.Rows, long)
		check.OK(t, s.Commit(&change))
		first := open(t, s.Disk.PowerCut(0))
		first.Close()
		second := first.afterPowerCut(t)
		check.Equal(t, []int{first.lines("name=ann"), second.lines("name=ann")}, []int{1, 0})
		check.Equal(t, second.NewestFirst(events.Filter{})[0].Details, strings.Repeat("é", 510)+"…")
	})
}
