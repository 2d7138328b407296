package api

import (
	"testing"

	"github.com/leveret-mq/leveret/internal/core/members"
)

func TestEachMemberHasItsOwnProcess(t *testing.T) {
	c := openCluster(t, 3)
	c.Change("n1", func(m *members.Member) {
		m.Process = members.Process{PID: 7, OpenFiles: 20, MaxFiles: 1024, Live: 10, Watermark: 60, Allocated: 25, Resident: 29}
	})
	c.answers(200, "GET nodes/n1", "", `"os_pid":"7"`, `"fd_used":20,"fd_total":1024,"mem_used":10,"mem_limit":60,"mem_alarm":false`)
	c.answers(200, "GET nodes/n1/memory", "", `"other_system":10,"allocated_unused":15,"reserved_unallocated":4,"total":{"erlang":10,"allocated":25,"rss":29}`)
	c.gives("nodes/n2/memory", `{"memory":null}`)                         // it has not told
	c.answers(200, "GET nodes/n0", "", `"mem_limit":9223372036854775807`) // it has no limit
}
