package metrics

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/leveret-mq/leveret/internal/core/members"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/memberstest"
)

func TestAMemberHasTheBrokersSeriesOnlyWhileItLeads(t *testing.T) {
	cluster := memberstest.New(3)
	cluster.Stop("n2")
	leading := Handler(cluster.Open(t), NewJournal(), false)
	h := MemberHandler(spec.Limits{Memory: 1000, DiskFree: 7}, false, func() members.Status {
		s := cluster.Status()
		s.Leader, s.Name = "", "leveret"
		return s
	}, func() http.Handler { return leading })
	scrape := func(series ...string) string {
		t.Helper()
		w := httptest.NewRecorder()
		h.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
		text := w.Body.String()
		check.OK(t, check.Err(promlint.New(w.Body).Lint())) // it parses, with no family twice
		for _, line := range append(series,
			"go_goroutines ", "leveret_build_info{", "leveret_cluster_term 4\n", "leveret_cluster_commit_index 120\n", "leveret_cluster_spare_voters 0\n",
			`leveret_cluster_member_role{member="n0",role="leader"} 1`, `leveret_cluster_member_lag_entries{member="n2"} 7`,
			`leveret_cluster_member_online{member="n2"} 0`, `leveret_cluster_member_ready{member="n1"} 1`,
			`rabbitmq_identity_info{rabbitmq_cluster="leveret",rabbitmq_cluster_permanent_id="c1",rabbitmq_endpoint="aggregated",rabbitmq_node="n0"} 1`,
			"rabbitmq_erlang_uptime_seconds 36", "rabbitmq_unreachable_cluster_peers_count 1\n",
		) {
			if !strings.Contains(text, "\n"+line) {
				t.Errorf("no %q", line)
			}
		}
		return text
	}
	scrape("leveret_cluster_has_leader 1", "leveret_cluster_is_leader 1", "rabbitmq_queues 0")
	leading = nil
	text := scrape("leveret_cluster_has_leader 0", "leveret_cluster_is_leader 0",
		"rabbitmq_resident_memory_limit_bytes 600\n", "rabbitmq_disk_space_available_limit_bytes 7\n", "rabbitmq_disk_space_available_bytes 1.099511627776e+12\n")
	for _, prefix := range []string{"rabbitmq_queue", "rabbitmq_global", "rabbitmq_connections", "rabbitmq_channel", "rabbitmq_alarms"} {
		check.Equal(t, strings.Contains(text, prefix), false)
	}
}
