package console

import (
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestTheEventsPageFiltersTheAuditTrail(t *testing.T) {
	r := newRig(t)
	r.addUser("ann", "management")
	guest, ann := r.signedIn("guest"), r.signedIn("ann")
	guest.post("queue/new", "vhost", "/", "name", "orders", "durable", "on")
	guest.post("queue/purge", "vhost", "/", "name", "orders")
	const tagged = "tags &#39;management&#39;"
	guest.sees("events", "it was declared", "via console", "<small>127.0.0.1:", tagged, ">Users<")
	ann.sees("events", ">purged<", "!via console", "!"+tagged, "!>Users<")
	shows := func(filter ...string) []bool {
		page := guest.get("events", filter...).Body.String()
		return []bool{strings.Contains(page, "it was declared"), strings.Contains(page, ">purged<"), strings.Contains(page, tagged)}
	}
	check.Equal(t, shows("audit", "true"), []bool{false, true, true})
	check.Equal(t, shows("by", "guest"), []bool{true, true, false})
}
