package admin_test

import (
	"testing"

	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/coretest"
)

func trailOf(b *broker) (lines []string) {
	for _, e := range b.Admin.Events(b.Admin.FindUser("guest"), events.Filter{Audited: true}) {
		lines = append(lines, string(e.Action)+" "+e.Name+" by "+e.User)
	}
	return lines
}

func TestAChangeAndItsRecordAreDurableTogether(t *testing.T) {
	coretest.Run(t, func(t *testing.T, b *broker) {
		root := b.Admin.By(spec.Actor{User: "root"})
		add := func(user string) error {
			return root.Define(&admin.Definitions{Users: []admin.UserDefinition{{Name: user}}})
		}
		b.Catalog.Fail(1, coretest.ErrRefused)
		check.Equal(t, add("refused"), coretest.ErrRefused)
		check.Equal(t, trailOf(b), nil)

		b.Catalog.Fail(1, coretest.ErrInDoubt)
		check.Equal(t, add("ann"), coretest.ErrInDoubt)
		restarted := b.AfterPowerCut()
		check.Equal(t, restarted.Admin.HasUser("ann"), true)
		check.Equal(t, trailOf(restarted), []string{"created ann by root"})
	})
}

func TestAnOperatorsActionIsDurableOnceItIsAnswered(t *testing.T) {
	coretest.Run(t, func(t *testing.T, b *broker) {
		b.Admin.By(spec.Actor{User: "root"}).Audit(events.Begun, spec.KindBackup, "b", "")
		check.Equal(t, trailOf(b.AfterPowerCut()), []string{"begun b by root"})
		check.OK(t, b.Sessions.Act(t.Context(), b.Admin.FindUser("guest"), func(c *session.Connection) error {
			scope := c.In(b.Hosts.Find("/"))
			check.OK(t, check.Err(scope.DeclareQueue(spec.Queue{Name: "q"})))
			return check.Err(scope.Purge("q"))
		}))
		check.Equal(t, trailOf(b.AfterPowerCut()), []string{"purged q by guest", "begun b by root"})
	})
}
